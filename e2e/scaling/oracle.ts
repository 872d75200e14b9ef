import { renderKubeconfig, type KubeClient } from '@ebbtide/controller-kit';
import { BareApiServer } from '../support/bare-api-server';

/** The scheduler profile that has every filter, and scores by node affinity alone. */
export const STEERED = 'steered';

/** A stock scheduler with an API server and an etcd of its own, on the loopback interface. */
export class Oracle extends BareApiServer {
  override async start(): Promise<KubeClient> {
    const api = await super.start();
    const score = { disabled: [{ name: '*' }], enabled: [{ name: 'NodeAffinity' }] };
    const config = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: {
        kubeconfig: this.file(renderKubeconfig('oracle', api.access)),
        qps: 5e3,
        burst: 5e3,
      },
      leaderElection: { leaderElect: false },
      podMaxBackoffSeconds: 1,
      profiles: [{ schedulerName: 'default-scheduler' }, { schedulerName: STEERED, plugins: { score } }],
    };
    await this.run('kube-scheduler', ['--secure-port=0', `--config=${this.file(JSON.stringify(config))}`]);
    return api;
  }
}
