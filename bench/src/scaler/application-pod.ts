import type { Pod } from 'kubernetes-types/core/v1';

/** A pod with the environment and probes of a usual application. No scheduler takes it, so it stays pending. */
export function applicationPod(index: number): Pod & { metadata: { namespace: string; name: string } } {
  const app = `app-${index % 72}`;
  const probe = { httpGet: { path: '/healthz', port: 8080 } };
  const env = Array.from({ length: 10 }, (_, each) => ({
    name: `SETTING_${each}`,
    value: `https://service-${each}.${app}.example.test`,
  }));
  return {
    metadata: { namespace: 'default', name: `${app}-${index}`, labels: { app } },
    spec: {
      schedulerName: 'absent',
      containers: [
        {
          name: 'app',
          image: `registry.example.test/${app}:1`,
          env,
          ports: [{ containerPort: 8080 }],
          resources: { requests: { cpu: '100m', memory: '128Mi' } },
          readinessProbe: probe,
          livenessProbe: probe,
        },
      ],
    },
  };
}
