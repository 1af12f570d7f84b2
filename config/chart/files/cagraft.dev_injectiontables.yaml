---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: injectiontables.cagraft.dev
spec:
  group: cagraft.dev
  names:
    kind: InjectionTable
    listKind: InjectionTableList
    plural: injectiontables
    singular: injectiontable
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          InjectionTable holds the data that one installation of cagraft shares with the guard (its admission
          policies) and with the cagraft command line. It is named after the installation. It is internal to
          cagraft, and may change with any version.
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
            description: |-
              InjectionTableSpec is the content of the table. It is atomic, because managedFields would otherwise
              repeat each of its keys.
            properties:
              bundles:
                additionalProperties:
                  format: byte
                  type: string
                description: Bundles holds each distinct caBundle, keyed by its digest.
                type: object
              controller:
                description: Controller tells the command line where to check whether
                  the controller is running.
                properties:
                  lease:
                    description: Lease is the name of the controller's Lease, if it
                      runs with leader election.
                    type: string
                  namespace:
                    description: Namespace is the namespace in which the controller
                      runs.
                    type: string
                  servesAnnotations:
                    description: ServesAnnotations is true if the controller runs
                      with --cert-manager-annotations.
                    type: boolean
                required:
                - namespace
                type: object
              injections:
                description: Injections are listed by precedence. If several select
                  a slot, the first gets it.
                items:
                  description: TableInjection is what the guard gives the new slots
                    of one injection.
                  properties:
                    bundle:
                      description: |-
                        Bundle is a key of spec.bundles. If it is empty, the guard leaves new slots for the controller to
                        fill.
                      type: string
                    name:
                      description: Name is the injection's name, as it appears in
                        the annotation cagraft.dev/injected-by.
                      type: string
                    servers:
                      additionalProperties:
                        type: string
                      description: |-
                        Servers maps each address whose server needs an adopted CA to a key of spec.bundles, which the guard
                        uses instead of bundle.
                      type: object
                  required:
                  - name
                  type: object
                type: array
              rules:
                additionalProperties:
                  items:
                    description: TableRule is an entry of a CAInjection's targets.
                    properties:
                      injection:
                        description: Injection is an index into injections.
                        format: int32
                        type: integer
                      kind:
                        description: Kind is the target's kind.
                        type: string
                      labels:
                        description: Labels are requirements that the target's labels
                          must all meet.
                        items:
                          description: LabelRequirement relates a label to a set of
                            values.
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
                        type: array
                      name:
                        description: Name is a regular expression for the target's
                          name.
                        type: string
                      webhooks:
                        description: Webhooks are the names of the slots.
                        items:
                          type: string
                        type: array
                    required:
                    - injection
                    type: object
                  type: array
                description: |-
                  Rules tell the guard which injection selects a new slot. They are keyed by what the access rule
                  requires of a slot, so the guard never evaluates one tenant's rules for another tenant's slot.
                type: object
              served:
                description: |-
                  Served is set only in a table named <installation>.ledger. The controller converts such a table into
                  marks on the targets, and then deletes the table.
                items:
                  description: ServedSlots are the slots of one target that call one
                    address and are served by one injection.
                  properties:
                    bundle:
                      description: Bundle is a key of spec.bundles. It is set if the
                        bundle cannot be read again from any source.
                      type: string
                    injection:
                      description: Injection is the injection's name, as it appears
                        in the annotation cagraft.dev/injected-by.
                      type: string
                    parted:
                      description: Released is true if the injection no longer serves
                        the slots, but they still hold its bundle.
                      type: boolean
                    server:
                      description: Server is the Service, or the host and port of
                        the URL, that the slots called.
                      type: string
                    target:
                      description: Target is the target's kind and name, with a slash
                        between them.
                      type: string
                    webhooks:
                      description: Webhooks names the slots. For a kind with a single
                        slot, it holds one empty name.
                      items:
                        type: string
                      type: array
                  required:
                  - injection
                  - server
                  - target
                  - webhooks
                  type: object
                type: array
              verdicts:
                additionalProperties:
                  items:
                    description: ServerStatus says whether the API server's calls
                      to one address pass TLS verification.
                    properties:
                      address:
                        description: Address is the host name that the API server
                          verifies, followed by the port.
                        maxLength: 300
                        type: string
                      message:
                        description: Message says what cagraft observed, and what
                          to do if calls fail.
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
                        description: Reason is the verdict for this address. It is
                          one of the reasons of the Verified condition.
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
                  type: array
                description: |-
                  Verdicts holds the probe results for each cainjector annotation that cagraft serves, in the form of
                  a CAInjection's status.servers.
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
