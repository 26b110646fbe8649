# Lists, annotations and cookies. Only the head reads them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: actionmine-inputs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
