# One history for every replica and worker, in a Valkey. Needs the Secret blocksight-history, whose
# key `password` goes into a URL and so holds only letters and digits.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - valkey.yaml
patches:
  - target:
      kind: InferenceService
    patch: |-
      - op: add
        path: /spec/transformer/containers/0/env/-
        value:
          name: HISTORY_PASSWORD
          valueFrom:
            secretKeyRef: {name: blocksight-history, key: password}
      - op: add
        path: /spec/transformer/containers/0/env/-
        value:
          name: BLOCKSIGHT_HISTORY
          value: redis://:$(HISTORY_PASSWORD)@blocksight-valkey:6379/0
