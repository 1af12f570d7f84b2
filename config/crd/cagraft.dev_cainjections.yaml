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
          CAInjection keeps the caBundle of the selected webhooks and APIServices
          equal to the certificates in its sources, and leaves that field without an
          owner.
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
            description: CAInjectionSpec says which certificates go where.
            properties:
              fieldOwnership:
                default: {}
                description: FieldOwnership says how to treat other field managers
                  of a caBundle.
                properties:
                  onConflict:
                    default: Override
                    description: |-
                      OnConflict applies when any other manager owns a caBundle with another
                      value. Override writes it. Yield leaves it and reports Conflict.
                    enum:
                    - Override
                    - Yield
                    type: string
                  takeOverFrom:
                    default:
                    - cainjector
                    - cert-manager-cainjector
                    description: |-
                      TakeOverFrom names the field managers whose claims on the selected
                      slots are removed. Their fields outside those slots stay theirs.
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
                  Interval is how often the sources are read even though no watch
                  reported a change.
                maxLength: 32
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: set an interval of at least 1s, such as 10m
                  rule: duration(self) >= duration('1s')
              rotation:
                default: {}
                description: Rotation says how replaced CAs are withdrawn.
                properties:
                  keepWhileInUse:
                    default: true
                    description: |-
                      KeepWhileInUse keeps a CA past its overlap while a server is seen to need
                      it, until it expires. An overlap of 0s withdraws it all the same.
                    type: boolean
                  overlap:
                    default: 24h
                    description: |-
                      Overlap is how long a CA stays in the bundle after it has left the
                      sources. 0s withdraws it at once.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                type: object
              sources:
                description: |-
                  Sources are merged into one bundle. Secrets, ConfigMaps and Certificates are
                  those of this namespace. Without any, nothing is injected: the claims of
                  takeOverFrom are removed, and what the slots hold is kept against their deployer.
                items:
                  description: Source is one place to read certificates from. Exactly
                    one field is set.
                  properties:
                    certificate:
                      description: Certificate is the ca.crt of a cert-manager Certificate's
                        Secret.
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
                      description: ClusterTrustBundle is one of those, or all of a
                        signer.
                      properties:
                        labelSelector:
                          description: LabelSelector narrows those of the signer.
                            Without it, all of them count.
                          properties:
                            matchExpressions:
                              description: MatchExpressions must all hold.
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
                              description: MatchLabels must all be on the target.
                              maxProperties: 16
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          description: Name is that of one ClusterTrustBundle.
                          maxLength: 1024
                          pattern: ^[a-z0-9][-.:a-zA-Z0-9_]*$
                          type: string
                        signerName:
                          description: SignerName chooses those of this signer.
                          maxLength: 571
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either name, or signerName with an optional labelSelector
                        rule: has(self.name) != has(self.signerName) && !(has(self.name)
                          && has(self.labelSelector))
                    configMap:
                      description: ConfigMap is a key of a ConfigMap, in its data
                        or binaryData.
                      properties:
                        key:
                          default: ca.crt
                          description: Key holds the certificates.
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
                      description: Secret is a key of a Secret.
                      properties:
                        key:
                          default: ca.crt
                          description: Key holds the certificates.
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
                      description: SelfSigned makes cagraft issue the serving certificate
                        too.
                      properties:
                        clientAuth:
                          description: ClientAuth makes the certificate valid for
                            a client too.
                          type: boolean
                        dnsNames:
                          description: |-
                            DNSNames are added to each service of spec.targets, and to the hosts and the
                            Services of this namespace that the selected slots call. They may be IP addresses.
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
                          description: Keys renames the keys of the Secret.
                          properties:
                            ca:
                              default: ca.crt
                              description: CA holds the CA that signed it.
                              maxLength: 200
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            certificate:
                              default: tls.crt
                              description: Certificate holds the serving certificate.
                              maxLength: 200
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            key:
                              default: tls.key
                              description: Key holds its private key.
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
                            RenewBefore is how long before its end a certificate is renewed. The
                            default, and 0s, mean a third of Duration.
                          maxLength: 32
                          pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                          type: string
                        secretName:
                          description: |-
                            SecretName is the Secret to write. One that exists must be empty, or name
                            this CAInjection in its annotation cagraft.dev/issued-for.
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
                  Suspend stops all injection. The slots keep their bundle, and no other
                  CAInjection takes them.
                type: boolean
              targets:
                description: 'Targets select the slots that get the bundle: the union
                  of the entries.'
                items:
                  description: TargetSelector selects slots. Every field that is set
                    must match.
                  properties:
                    kind:
                      description: |-
                        Kind narrows the entry to one kind of target: CustomResourceDefinition,
                        ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService, or
                        one that the controller has from --extra-kind. Only an entry with the kind ConfigMap
                        or Secret selects those, and only if they have the label cagraft.dev/inject-key.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    labelSelector:
                      description: LabelSelector selects targets by their labels.
                      properties:
                        matchExpressions:
                          description: MatchExpressions must all hold.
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
                          description: MatchLabels must all be on the target.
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
                        Name is the target's name, in which * stands for any run of characters.
                        A name without * must exist.
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: a bare * would select every target; add part of the
                          name, or use service or labelSelector
                        rule: self.matches('[^*]')
                    namespace:
                      description: |-
                        Namespace is that of a ConfigMap or Secret, in which * stands for any run of
                        characters. By default it is the CAInjection's.
                      maxLength: 63
                      pattern: ^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$
                      type: string
                    service:
                      description: |-
                        Service selects the slots that call this Service of the CAInjection's
                        namespace.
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
                  - message: only a ConfigMap or a Secret has a namespace, and those
                      call no service; remove the field, or change kind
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
                  Bundle is the last good bundle. The targets keep it while a source is
                  missing or bad.
                properties:
                  adopted:
                    description: |-
                      Adopted lists the other certificates that slots held when they were
                      first won. Each stays for the overlap, in those slots and in others that
                      call the same servers.
                    items:
                      description: AdoptedCertificate is a certificate that was found
                        in slots.
                      properties:
                        fingerprint:
                          description: Fingerprint is the SHA-256 of the certificate,
                            in hexadecimal.
                          maxLength: 64
                          type: string
                        issued:
                          description: Issued is set for a CA of the selfSigned source.
                          type: boolean
                        neededBy:
                          description: NeededBy has the addresses whose servers are
                            seen to need it. Any slot that calls one gets it too.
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
                            PEM is the certificate, for a slot that is new or emptied. Those of all adopted
                            certificates take up to 256 KiB, and any further ones go without.
                          maxLength: 262144
                          type: string
                        removeAt:
                          description: RemoveAt is when a retired certificate leaves
                            the slots, unless it is in use.
                          format: date-time
                          type: string
                        retiredAt:
                          description: RetiredAt is when the certificate left the
                            sources, or was adopted.
                          format: date-time
                          type: string
                        slots:
                          description: Slots has a short digest of the name of each
                            of those slots.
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
                            UsedBy lists up to 8 addresses, or Secrets, whose serving certificate was
                            last seen to need this retired one.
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
                    description: AdoptedFor is a digest of the slots that have been
                      adopted from.
                    maxLength: 64
                    type: string
                  certificates:
                    description: Certificates describes each certificate of PEM, the
                      retiring ones last.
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
                          description: Issued is set for a CA of the selfSigned source.
                          type: boolean
                        notAfter:
                          description: NotAfter is when the certificate expires.
                          format: date-time
                          type: string
                        removeAt:
                          description: RemoveAt is when a retired certificate leaves
                            the slots, unless it is in use.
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
                            UsedBy lists up to 8 addresses, or Secrets, whose serving certificate was
                            last seen to need this retired one.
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
                    description: Digest is the SHA-256 of PEM.
                    maxLength: 71
                    type: string
                  lastChangeTime:
                    description: LastChangeTime is when a certificate last came, retired,
                      changed its users or went.
                    format: date-time
                    type: string
                  nearestExpiry:
                    description: NearestExpiry is when the first of the sources' certificates
                      expires.
                    format: date-time
                    type: string
                  pem:
                    description: PEM is the value that the slots get.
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
                  LastMatchedGeneration is the last generation that matched a target. It
                  tells a mistyped selector from one whose targets were removed.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              servers:
                description: Servers lists up to 100 addresses that the slots call,
                  problems first.
                items:
                  description: ServerStatus says whether calls to one address pass.
                  properties:
                    address:
                      description: Address is the name that the API server verifies,
                        and the port.
                      maxLength: 300
                      type: string
                    message:
                      description: Message gives the evidence, and any remedy.
                      maxLength: 1024
                      type: string
                    notAfter:
                      description: NotAfter is when the first of its serving certificates
                        expires.
                      format: date-time
                      type: string
                    overdueAt:
                      description: OverdueAt is from when one of them should have
                        been renewed.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is one of the Verified condition.
                      maxLength: 63
                      type: string
                    since:
                      description: Since is from when each probe has given this verdict.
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
                description: ShippedSecret is set if a deployer ships the Secret of
                  the selfSigned source.
                properties:
                  annotations:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                    description: Annotations are those by which Helm knows its objects.
                    maxProperties: 2
                    type: object
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                    description: Labels are those of the Secret.
                    maxProperties: 64
                    type: object
                  name:
                    description: Name is that of the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  type:
                    description: Type is that of the Secret.
                    maxLength: 253
                    type: string
                required:
                - name
                - type
                type: object
              summary:
                description: Summary is the message of Ready, and the cause while
                  Verified is False.
                maxLength: 4096
                type: string
              targets:
                description: Targets lists up to 100 targets, problems first.
                items:
                  description: TargetStatus is the state of one target.
                  properties:
                    kind:
                      description: Kind is empty for a missing target whose entry
                        names no kind.
                      maxLength: 63
                      type: string
                    message:
                      description: Message says why the target is not injected, or
                        its calls fail, and what to do.
                      maxLength: 1024
                      type: string
                    name:
                      description: Name is the target's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: Namespace is that of a ConfigMap or Secret.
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
                      description: Verified is the worst reason of the Verified condition
                        among its slots.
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
                description: Totals counts all targets, listed or not.
                properties:
                  failed:
                    description: Failed is the number of targets in that state.
                    format: int32
                    type: integer
                  injected:
                    description: Injected is the number of targets in that state.
                    format: int32
                    type: integer
                  skipped:
                    description: Skipped is the number of targets in that state.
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
