# For EBBTIDE_AUDIT_POLICY: who changed what, without the content. The first rule that matches decides.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Ebbtide's services, the control plane and the nodes.
  - level: None
    userGroups: [system:masters, system:nodes]
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
  # Reads are left out. A WebSocket to a pod starts with a GET too, and is no read.
  - level: Metadata
    resources:
      - resources: [pods/exec, pods/attach, pods/portforward]
