apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: actionmine
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
    secretName: actionmine-ray-token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    # Long enough to keep the GPUs between the steps of a refresh.
    idleTimeoutSeconds: 600
  headGroupSpec:
    rayStartParams:
      # The head runs the jobs' drivers and nothing else.
      num-cpus: "0"
      num-gpus: "0"
    template:
      spec:
        serviceAccountName: actionmine-head
        securityContext: &not-root
          runAsNonRoot: true
          runAsUser: 10001
          fsGroup: 10001
        containers:
          - name: ray
            image: actionmine
            envFrom: &credentials
              - secretRef:
                  name: actionmine-s3
            env:
              - name: ACTIONMINE_CONFIG
                value: /etc/actionmine/actionmine.toml
              # The GPU group at its largest. Jobs plan for it, and the autoscaler follows.
              - name: ACTIONMINE_GPUS
                value: "8"
              - name: ACTIONMINE_CPUS_PER_GPU
                value: "8"
            resources:
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: settings, mountPath: /etc/actionmine, readOnly: true}
              - {name: inputs, mountPath: /inputs}
        volumes:
          - name: settings
            configMap:
              name: actionmine-settings
          - name: inputs
            persistentVolumeClaim:
              claimName: actionmine-inputs
  workerGroupSpecs:
    - groupName: download
      replicas: 1
      minReplicas: 1
      maxReplicas: 2
      rayStartParams:
        num-gpus: "0"
        # Downloaders go to the nodes that have this resource.
        resources: '"{\"downloads\": 1}"'
      template:
        spec:
          serviceAccountName: actionmine
          securityContext: *not-root
          containers:
            - name: ray
              image: actionmine
              envFrom: *credentials
              resources:
                limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 40Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: actionmine
          securityContext: *not-root
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: actionmine
              envFrom: *credentials
              resources:
                limits: {cpu: "8", memory: 32Gi, ephemeral-storage: 40Gi, nvidia.com/gpu: "1"}
