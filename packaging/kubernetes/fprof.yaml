# Runs fprofd on every node. docs/labels.md says how to use it.
apiVersion: v1
kind: Namespace
metadata:
  name: fprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Some clusters, such as GKE's, admit pods of this priority only to a namespace with a quota for it. This limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: fprof
  namespace: fprof
spec:
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fprof
  namespace: fprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fprof
      annotations:
        kubectl.kubernetes.io/default-container: fprofd
    spec:
      # fprofd samples only the PID namespace that it is in.
      hostPID: true
      # This gives it the node's host name, and starts it where the pods' network is broken. fprofd opens no port.
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: fprofd
          image: localhost/fprof:0.1.0
          # The default memory cap, which the limit below must stay above.
          args: [fprofd, --max-memory, 256M]
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            # Kubernetes gives capabilities only to root. The group is the image's `fprof`, which may read the history.
            runAsUser: 0
            runAsGroup: 64990
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                # Needed only where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu.
                - SYS_ADMIN
            seccompProfile: { type: RuntimeDefault }
            # The runtimes' profiles forbid reading the files of a process outside the container.
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
          volumeMounts:
            - { name: history, mountPath: /var/lib/fprof }
      volumes:
        - name: history
          hostPath: { path: /var/lib/fprof, type: DirectoryOrCreate }
