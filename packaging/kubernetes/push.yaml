# A patch to the DaemonSet, which adds a container that sends the samples to a fleet's store. The Secret `fprof-push`
# holds push.conf, and any file that this names. docs/labels.md has the commands.
spec:
  template:
    spec:
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: push
          image: localhost/fprof:0.1.0
          args: [fprofctl, push, --follow, --config, /etc/fprof/push.conf, --cursor, /var/lib/fprof-push/cursor]
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            runAsUser: 64990
            runAsGroup: 64990
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: history, mountPath: /var/lib/fprof, readOnly: true }
            - { name: push-settings, mountPath: /etc/fprof, readOnly: true }
            - { name: push-cursor, mountPath: /var/lib/fprof-push }
      volumes:
        - name: push-settings
          secret: { secretName: fprof-push }
        - name: push-cursor
          emptyDir: {}
