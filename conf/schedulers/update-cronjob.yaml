# A weekly `orthospark update` in one pod, with the store on a volume: kubectl apply -f update-cronjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: orthospark-update
spec:
  schedule: "17 3 * * 1"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2  # a rerun resumes the download
      podFailurePolicy:
        rules:  # bad input and a rejected release need a person, not a retry
          - action: FailJob
            onExitCodes: { operator: In, values: [2, 4] }
      template:
        spec:
          restartPolicy: Never
          securityContext: { runAsNonRoot: true, fsGroup: 1000 }
          containers:
            - name: update
              image: REGISTRY/orthospark
              args:
                - sh
                - -c
                - |
                  orthospark update --store /data/store --out /data/results --downloads /data/downloads
                  code=$?
                  case $code in 3|5) exit 0;; *) exit $code;; esac  # nothing new, or another run is busy
              resources:
                requests: { cpu: "8", memory: 32Gi }
                limits: { memory: 32Gi }
              volumeMounts:
                - { name: data, mountPath: /data }
          volumes:
            - name: data
              persistentVolumeClaim: { claimName: orthospark }
