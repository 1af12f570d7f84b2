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
          InjectionTable is what one installation of cagraft tells the guard and the
          commands. It has the installation's name. It is no API for users, and may change with any version.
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
            description: InjectionTableSpec is atomic, or managedFields would repeat
              each of its keys.
            properties:
              bundles:
                additionalProperties:
                  format: byte
                  type: string
                description: Bundles has each distinct caBundle, by a digest.
                type: object
              controller:
                description: Controller tells the commands where to see whether it
                  runs.
                properties:
                  lease:
                    description: Lease is the name of its lock, if it runs with leader
                      election.
                    type: string
                  namespace:
                    description: Namespace is its own.
                    type: string
                  servesAnnotations:
                    description: ServesAnnotations is set if it runs with --cert-manager-annotations.
                    type: boolean
                required:
                - namespace
                type: object
              injections:
                description: Injections are in the order in which they win a slot.
                items:
                  description: TableInjection is what the guard gives the new slots
                    of one injection.
                  properties:
                    bundle:
                      description: Bundle is a key of bundles. Without one, its slots
                        are left to the controller.
                      type: string
                    name:
                      description: Name is that in a mark.
                      type: string
                    servers:
                      additionalProperties:
                        type: string
                      description: Servers has another key for each address whose
                        server is seen to need an adopted CA.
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
                        description: Kind is that of the target.
                        type: string
                      labels:
                        description: Labels must all hold for the target.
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
                  Rules tell the guard who selects a new slot. They are filed by what the
                  access rule asks for, so a tenant's are never looked at for another's slot.
                type: object
              served:
                description: Served is only in a table named <installation>.ledger,
                  which the controller turns into marks and deletes.
                items:
                  description: ServedSlots are those of one target that one injection
                    serves at one address.
                  properties:
                    bundle:
                      description: Bundle is a key of bundles, if no source could
                        give that back.
                      type: string
                    injection:
                      description: Injection is the name in a mark.
                      type: string
                    parted:
                      description: Parted is set if they are no longer served, and
                        still hold its bundle.
                      type: boolean
                    server:
                      description: Server is the Service, or the host and port of
                        the URL, that they called.
                      type: string
                    target:
                      description: Target is its kind and name, with a slash between
                        them.
                      type: string
                    webhooks:
                      description: Webhooks has one empty name for a kind that has
                        one slot.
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
                        description: Since is from when each probe has given this
                          verdict.
                        format: date-time
                        type: string
                    required:
                    - address
                    - message
                    - reason
                    type: object
                  type: array
                description: Verdicts has, for each annotation that is served, what
                  a CAInjection has as status.servers.
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
