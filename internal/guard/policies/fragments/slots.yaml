- name: manager
  expression: request.options.?fieldManager.orValue('')
- name: annotations
  expression: object.metadata.?annotations.orValue({})
- name: oldAnnotations
  expression: "oldObject == null ? dyn({}) : oldObject.metadata.?annotations.orValue({})"
# The maps that can have a caBundle, in the request and in the stored object.
- name: configs
  expression: >-
    [object, oldObject].map(o, o == null ? [] :
      has(o.webhooks) ? o.webhooks.transformList(i, w, [dyn(w.name), dyn('/webhooks/' + string(i) + '/clientConfig'), w.?clientConfig.orValue({})]) :
      request.kind.kind == 'APIService' ? [[dyn('caBundle'), dyn('/spec'), o.spec]] :
      [[dyn('caBundle'), dyn('/spec/conversion/webhook/clientConfig'), o.?spec.?conversion.?webhook.?clientConfig.orValue({})]])
# server must agree with Address.Server in Go.
- name: versions
  expression: >-
    variables.configs.map(configs, configs.map(c, (has(c[2].service) || isURL(c[2].?url.orValue(''))) && !c[2].?insecureSkipTLSVerify.orValue(false), {
      'name': string(c[0]), 'path': string(c[1]) + '/caBundle', 'value': string(c[2].?caBundle.orValue('')),
      'namespace': string(c[2].?service.?namespace.orValue('')), 'port': string(c[2].?service.?port.orValue(443)),
      'server': has(c[2].service) ? string(c[2].service.namespace) + '/' + string(c[2].service.name) :
        [url(string(c[2].url))].map(u, u.getHostname().lowerAscii() + ':' + (u.getPort() == '' ? '443' : u.getPort()))[0]}))
- name: slots
  expression: variables.versions[0]
- name: stored
  expression: "variables.versions[1].transformMapEntry(i, s, {s.name: s})"
