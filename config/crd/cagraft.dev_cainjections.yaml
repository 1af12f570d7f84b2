---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cainjections.cagraft.dev
spec:
  group: cagraft.dev
  names:
    kind: CAInjection
    listKind: CAInjectionList
    plural: cainjections
    shortNames:
    - cainj
    singular: cainjection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Verified")].status
      name: Verified
      type: string
    - jsonPath: .status.totals.targets
      name: Targets
      type: integer
    - jsonPath: .status.bundle.nearestExpiry
      name: Expires
      type: string
    - jsonPath: .status.summary
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          CAInjection copies CA certificates from its sources into the caBundle of the selected admission
          webhooks, CRD conversion webhooks and APIServices. It leaves caBundle without an owner in
          metadata.managedFields, so the field never blocks an upgrade that removes the webhook.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: CAInjectionSpec says which CA certificates to inject, and
              into which objects.
            properties:
              fieldOwnership:
                default: {}
                description: FieldOwnership says what to do when another field manager
                  owns a selected caBundle.
                properties:
                  onConflict:
                    default: Override
                    description: |-
                      OnConflict says what to do when a field manager that is not in takeOverFrom owns a caBundle and has
                      set a different value. Override writes the bundle anyway. Yield leaves the other manager's value in
                      place, and reports the reason Conflict.
                    enum:
                    - Override
                    - Yield
                    type: string
                  takeOverFrom:
                    default:
                    - cainjector
                    - cert-manager-cainjector
                    description: |-
                      TakeOverFrom lists field managers, usually earlier injectors, whose ownership of the selected slots
                      cagraft removes from metadata.managedFields. These managers keep the fields that they own outside
                      the selected slots.
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              interval:
                default: 10m
                description: |-
                  Interval is how often cagraft reads the sources again. cagraft also watches the sources, so a change
                  does not wait for the interval.
                maxLength: 32
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: set an interval of at least 1s, such as 10m
                  rule: duration(self) >= duration('1s')
              rotation:
                default: {}
                description: Rotation says how long a replaced CA stays trusted.
                properties:
                  keepWhileInUse:
                    default: true
                    description: |-
                      KeepWhileInUse keeps a replaced CA after the overlap has ended, for as long as a server's
                      certificate still needs the CA and the CA has not expired. It has no effect if overlap is 0s.
                    type: boolean
                  overlap:
                    default: 24h
                    description: |-
                      Overlap is how long a CA stays in the bundle after it was removed from the sources, so that servers
                      have time to load a new certificate. 0s removes the CA at once.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                type: object
              sources:
                description: |-
                  Sources lists where to read CA certificates. All sources are merged into one bundle. A Secret,
                  ConfigMap or Certificate must be in the CAInjection's namespace. With no sources, cagraft injects
                  nothing: it only removes the ownership of the field managers in fieldOwnership.takeOverFrom, and
                  keeps a deploy from overwriting the caBundle that is already there.
                items:
                  description: Source is one place to read certificates from. Exactly
                    one field is set.
                  properties:
                    certificate:
                      description: Certificate reads ca.crt from the Secret of a cert-manager
                        Certificate.
                      properties:
                        name:
                          description: Name is the name of the Certificate.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    clusterTrustBundle:
                      description: |-
                        ClusterTrustBundle reads the certificates from one ClusterTrustBundle, or from all
                        ClusterTrustBundles of a signer.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector selects among the signer's ClusterTrustBundles by their labels. Without a
                            labelSelector, all of the signer's ClusterTrustBundles are used.
                          properties:
                            matchExpressions:
                              description: MatchExpressions are requirements that
                                the object's labels must all meet.
                              items:
                                description: LabelRequirement relates a label to a
                                  set of values.
                                properties:
                                  key:
                                    description: Key is the label's key.
                                    maxLength: 317
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: Operator relates the label to the
                                      values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Values are the operands of In and
                                      NotIn.
                                    items:
                                      description: LabelValue is the value of a label.
                                      maxLength: 63
                                      type: string
                                    maxItems: 64
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: give values with In and NotIn, and none
                                    with Exists and DoesNotExist
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                    && size(self.values) > 0)
                              maxItems: 16
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                description: LabelValue is the value of a label.
                                maxLength: 63
                                type: string
                              description: MatchLabels are labels that the object
                                must all have.
                              maxProperties: 16
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          description: Name selects one ClusterTrustBundle by its
                            name.
                          maxLength: 1024
                          pattern: ^[a-z0-9][-.:a-zA-Z0-9_]*$
                          type: string
                        signerName:
                          description: SignerName selects the ClusterTrustBundles
                            of this signer.
                          maxLength: 571
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either name, or signerName with an optional labelSelector
                        rule: has(self.name) != has(self.signerName) && !(has(self.name)
                          && has(self.labelSelector))
                    configMap:
                      description: ConfigMap reads the certificates from one key of
                        a ConfigMap, in data or binaryData.
                      properties:
                        key:
                          default: ca.crt
                          description: Key is the key that holds the certificates.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: Name is the name of the object.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    inline:
                      description: Inline holds PEM certificates.
                      maxLength: 1048576
                      minLength: 1
                      type: string
                    secret:
                      description: Secret reads the certificates from one key of a
                        Secret.
                      properties:
                        key:
                          default: ca.crt
                          description: Key is the key that holds the certificates.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: Name is the name of the object.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    selfSigned:
                      description: |-
                        SelfSigned makes cagraft create a CA and a serving certificate, store them in a Secret, renew them,
                        and inject the CA.
                      properties:
                        clientAuth:
                          description: ClientAuth makes the certificate valid for
                            client authentication too.
                          type: boolean
                        dnsNames:
                          description: |-
                            DNSNames lists extra DNS names or IP addresses for the certificate. The certificate always covers
                            each service in spec.targets, and the URL hosts and the Services of this namespace that the selected
                            slots call.
                          items:
                            maxLength: 253
                            pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|^[0-9a-fA-F]*:[0-9a-fA-F:.]+$
                            type: string
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        duration:
                          default: 8760h
                          description: Duration is the lifetime of each certificate
                            and its CA.
                          maxLength: 32
                          pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                          type: string
                          x-kubernetes-validations:
                          - message: set a duration of at least 10s, such as 8760h
                            rule: duration(self) >= duration('10s')
                        keys:
                          description: Keys sets the names of the Secret's keys, for
                            a server that expects other file names.
                          properties:
                            ca:
                              default: ca.crt
                              description: CA is the key that holds the CA which signed
                                the serving certificate.
                              maxLength: 200
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            certificate:
                              default: tls.crt
                              description: Certificate is the key that holds the serving
                                certificate.
                              maxLength: 200
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            key:
                              default: tls.key
                              description: Key is the key that holds the serving certificate's
                                private key.
                              maxLength: 200
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: give three different keys, of which none begins
                              with next- or spare-
                            rule: self.certificate != self.key && self.key != self.ca
                              && self.ca != self.certificate && !self.certificate.matches('^(next|spare)-')
                              && !self.key.matches('^(next|spare)-') && !self.ca.matches('^(next|spare)-')
                        renewBefore:
                          description: |-
                            RenewBefore is how long before its expiry a certificate is renewed. If it is unset or 0s, a
                            certificate is renewed when a third of its duration is left.
                          maxLength: 32
                          pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                          type: string
                        secretName:
                          description: |-
                            SecretName is the Secret in which cagraft stores the certificate. If the Secret already exists, it
                            must be empty, or its annotation cagraft.dev/issued-for must name this CAInjection.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - secretName
                      type: object
                      x-kubernetes-validations:
                      - message: set renewBefore at least 5s below duration
                        rule: '!has(self.renewBefore) || duration(self.renewBefore)
                          + duration(''5s'') <= duration(self.duration)'
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of secret, configMap, certificate, inline,
                      selfSigned and clusterTrustBundle; give each source an entry
                      of its own
                    rule: '[has(self.secret), has(self.configMap), has(self.certificate),
                      has(self.inline), has(self.selfSigned), has(self.clusterTrustBundle)].exists_one(x,
                      x)'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: keep one selfSigned source; give each Secret a CAInjection
                    of its own
                  rule: self.filter(s, has(s.selfSigned)).size() <= 1
              suspend:
                description: |-
                  Suspend stops all injection by this CAInjection. The selected slots keep the bundle that they have,
                  and no other CAInjection takes them over.
                type: boolean
              targets:
                description: |-
                  Targets selects the slots that get the bundle. A slot is one place for a bundle, such as the
                  caBundle of one webhook. A slot is selected if any entry matches it.
                items:
                  description: |-
                    TargetSelector selects slots, the places that take a bundle: a webhook, a CRD's conversion webhook,
                    an APIService, or a key of a ConfigMap or Secret. Every field that is set must match.
                  properties:
                    kind:
                      description: |-
                        Kind limits the entry to one kind of target: CustomResourceDefinition,
                        ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService, or a kind that was added
                        with the controller's --extra-kind flag. To select a ConfigMap or Secret, set kind to ConfigMap or
                        Secret, and give the object the label cagraft.dev/inject-key.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    labelSelector:
                      description: LabelSelector selects targets by their labels.
                      properties:
                        matchExpressions:
                          description: MatchExpressions are requirements that the
                            object's labels must all meet.
                          items:
                            description: LabelRequirement relates a label to a set
                              of values.
                            properties:
                              key:
                                description: Key is the label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: Operator relates the label to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Values are the operands of In and NotIn.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  type: string
                                maxItems: 64
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: give values with In and NotIn, and none with
                                Exists and DoesNotExist
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            type: string
                          description: MatchLabels are labels that the object must
                            all have.
                          maxProperties: 16
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-validations:
                      - message: an empty selector would select every target; add
                          matchLabels or matchExpressions
                        rule: (has(self.matchLabels) && size(self.matchLabels) > 0)
                          || (has(self.matchExpressions) && size(self.matchExpressions)
                          > 0)
                    name:
                      description: |-
                        Name is the target's name. A * matches any run of characters. If the name has no * and no such
                        target exists, the CAInjection is not Ready.
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: a bare * would select every target; add part of the
                          name, or use service or labelSelector
                        rule: self.matches('[^*]')
                    namespace:
                      description: |-
                        Namespace is the namespace of the ConfigMaps or Secrets to select. A * matches any run of
                        characters. The default is the CAInjection's namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$
                      type: string
                    service:
                      description: Service selects the slots that call the Service
                        of this name in the CAInjection's namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    webhooks:
                      description: Webhooks narrows the entry to these webhooks of
                        a webhook configuration.
                      items:
                        maxLength: 253
                        minLength: 1
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  type: object
                  x-kubernetes-validations:
                  - message: set at least one of service, name and labelSelector
                    rule: has(self.service) || has(self.name) || has(self.labelSelector)
                  - message: only webhook configurations have named webhooks; remove
                      webhooks or change kind
                    rule: '!has(self.webhooks) || !has(self.kind) || self.kind.endsWith(''WebhookConfiguration'')'
                  - message: namespace is only for the kinds ConfigMap and Secret,
                      and service is only for the other kinds; remove the field, or
                      change kind
                    rule: 'has(self.kind) && self.kind in [''ConfigMap'', ''Secret'']
                      ? !has(self.service) : !has(self.__namespace__)'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - targets
            type: object
          status:
            default:
              observedGeneration: -1
            description: CAInjectionStatus is what the controller last saw.
            properties:
              bundle:
                description: |-
                  Bundle is the last valid bundle that was read from the sources. The targets keep this bundle while a
                  source is missing or invalid.
                properties:
                  adopted:
                    description: |-
                      Adopted lists the certificates that are not in the sources, but that a slot already held when this
                      CAInjection began to serve it. Such a certificate stays in the slots that held it, and is added to
                      other slots only if their server is seen to need it.
                    items:
                      description: AdoptedCertificate is a certificate that a slot
                        held before cagraft served the slot.
                      properties:
                        fingerprint:
                          description: Fingerprint is the SHA-256 of the certificate,
                            in hexadecimal.
                          maxLength: 64
                          type: string
                        issued:
                          description: Issued is true for a CA that cagraft created
                            for the selfSigned source.
                          type: boolean
                        neededBy:
                          description: |-
                            NeededBy lists the addresses whose servers still need the certificate. Every slot that calls one of
                            these addresses gets the certificate too.
                          items:
                            maxLength: 300
                            type: string
                          maxItems: 1024
                          type: array
                          x-kubernetes-list-type: atomic
                        notAfter:
                          description: NotAfter is when the certificate expires.
                          format: date-time
                          type: string
                        pem:
                          description: |-
                            PEM is the certificate itself, which cagraft needs to fill a new or emptied slot. cagraft stores up
                            to 256 KiB of adopted certificates, and leaves this field empty for the rest.
                          maxLength: 262144
                          type: string
                        removeAt:
                          description: |-
                            RemoveAt is when cagraft removes this retired certificate from the slots, unless a server still
                            needs it then.
                          format: date-time
                          type: string
                        retiredAt:
                          description: RetiredAt is when the certificate left the
                            sources, or was adopted.
                          format: date-time
                          type: string
                        slots:
                          description: Slots identifies each slot that held the certificate,
                            by a short digest of the slot's name.
                          items:
                            maxLength: 12
                            type: string
                          maxItems: 8192
                          type: array
                          x-kubernetes-list-type: atomic
                        subject:
                          description: Subject is the certificate's distinguished
                            name.
                          maxLength: 256
                          type: string
                        usedBy:
                          description: |-
                            UsedBy lists up to 8 addresses or Secrets whose serving certificate still needed this retired CA
                            when cagraft last looked.
                          items:
                            maxLength: 300
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - fingerprint
                      - notAfter
                      - slots
                      - subject
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  adoptedFor:
                    description: AdoptedFor is a digest of the slots whose earlier
                      certificates cagraft has already adopted.
                    maxLength: 64
                    type: string
                  certificates:
                    description: |-
                      Certificates describes each certificate in the pem field. Retiring certificates, which have left the
                      sources but are still trusted, come last.
                    items:
                      description: CertificateStatus describes one certificate of
                        a bundle.
                      properties:
                        fingerprint:
                          description: Fingerprint is the SHA-256 of the certificate,
                            in hexadecimal.
                          maxLength: 64
                          type: string
                        issued:
                          description: Issued is true for a CA that cagraft created
                            for the selfSigned source.
                          type: boolean
                        notAfter:
                          description: NotAfter is when the certificate expires.
                          format: date-time
                          type: string
                        removeAt:
                          description: |-
                            RemoveAt is when cagraft removes this retired certificate from the slots, unless a server still
                            needs it then.
                          format: date-time
                          type: string
                        retiredAt:
                          description: RetiredAt is when the certificate left the
                            sources, or was adopted.
                          format: date-time
                          type: string
                        subject:
                          description: Subject is the certificate's distinguished
                            name.
                          maxLength: 256
                          type: string
                        usedBy:
                          description: |-
                            UsedBy lists up to 8 addresses or Secrets whose serving certificate still needed this retired CA
                            when cagraft last looked.
                          items:
                            maxLength: 300
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - fingerprint
                      - notAfter
                      - subject
                      type: object
                    maxItems: 2048
                    type: array
                    x-kubernetes-list-type: atomic
                  digest:
                    description: Digest is the SHA-256 of the pem field.
                    maxLength: 71
                    type: string
                  lastChangeTime:
                    description: |-
                      LastChangeTime is when a certificate was last added, retired or removed, or when the list of servers
                      that use a certificate last changed.
                    format: date-time
                    type: string
                  nearestExpiry:
                    description: NearestExpiry is the earliest expiry among the certificates
                      in the sources.
                    format: date-time
                    type: string
                  pem:
                    description: PEM is the bundle that cagraft writes into the selected
                      slots.
                    maxLength: 262144
                    type: string
                required:
                - certificates
                - digest
                - lastChangeTime
                - nearestExpiry
                - pem
                type: object
              conditions:
                description: Conditions follow Flux's conventions.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastHandledReconcileAt:
                description: |-
                  LastHandledReconcileAt holds the value of the most recent
                  reconcile request value, so a change of the annotation value
                  can be detected.
                type: string
              lastMatchedGeneration:
                description: |-
                  LastMatchedGeneration is the last generation in which spec.targets matched a target. cagraft uses it
                  to distinguish a mistyped selector, which never matched, from a selector whose targets were removed
                  later.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              servers:
                description: Servers lists up to 100 addresses that the selected slots
                  call. Addresses with a problem come first.
                items:
                  description: ServerStatus says whether the API server's calls to
                    one address pass TLS verification.
                  properties:
                    address:
                      description: Address is the host name that the API server verifies,
                        followed by the port.
                      maxLength: 300
                      type: string
                    message:
                      description: Message says what cagraft observed, and what to
                        do if calls fail.
                      maxLength: 1024
                      type: string
                    notAfter:
                      description: NotAfter is the earliest expiry among the serving
                        certificates at this address.
                      format: date-time
                      type: string
                    overdueAt:
                      description: OverdueAt is the time by which one of the serving
                        certificates should have been renewed.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is the verdict for this address. It is one
                        of the reasons of the Verified condition.
                      maxLength: 63
                      type: string
                    since:
                      description: Since is when this verdict was first given. Every
                        probe since then has agreed with it.
                      format: date-time
                      type: string
                  required:
                  - address
                  - message
                  - reason
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              shippedSecret:
                description: ShippedSecret is set if a chart or manifest deploys the
                  Secret of the selfSigned source.
                properties:
                  annotations:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                    description: Annotations are the Secret's annotations that tell
                      Helm which release owns it.
                    maxProperties: 2
                    type: object
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                    description: Labels are the Secret's labels.
                    maxProperties: 64
                    type: object
                  name:
                    description: Name is the Secret's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  type:
                    description: Type is the Secret's type.
                    maxLength: 253
                    type: string
                required:
                - name
                - type
                type: object
              summary:
                description: |-
                  Summary is the message of the Ready condition. While the Verified condition is False, it also says
                  why calls fail.
                maxLength: 4096
                type: string
              targets:
                description: Targets lists up to 100 selected targets. Targets with
                  a problem come first.
                items:
                  description: TargetStatus is the state of one target.
                  properties:
                    kind:
                      description: |-
                        Kind is the target's kind. It is empty if the target does not exist and its entry in spec.targets
                        names no kind.
                      maxLength: 63
                      type: string
                    message:
                      description: Message says why the target is not injected or
                        why its calls fail, and what to do.
                      maxLength: 1024
                      type: string
                    name:
                      description: Name is the target's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: Namespace is the target's namespace, if the target
                        is a ConfigMap or Secret.
                      maxLength: 63
                      type: string
                    reason:
                      description: Reason says in one word why the target is not injected.
                      maxLength: 63
                      type: string
                    state:
                      description: State is the outcome for this target.
                      enum:
                      - Injected
                      - Skipped
                      - Failed
                      type: string
                    verified:
                      description: |-
                        Verified is the worst verdict among the target's slots. It is one of the reasons of the Verified
                        condition.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              totals:
                description: Totals counts all selected targets, including any that
                  status.targets has no room to list.
                properties:
                  failed:
                    description: Failed is the number of targets in the state Failed.
                    format: int32
                    type: integer
                  injected:
                    description: Injected is the number of targets in the state Injected.
                    format: int32
                    type: integer
                  skipped:
                    description: Skipped is the number of targets in the state Skipped.
                    format: int32
                    type: integer
                  targets:
                    description: Targets is the number of all selected targets.
                    format: int32
                    type: integer
                required:
                - failed
                - injected
                - skipped
                - targets
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
