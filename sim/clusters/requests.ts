import { EventEmitter } from 'node:events';
import { Activity } from '../../apps/gateway/src/activity/activity';
import { Traffic } from '../../apps/gateway/src/activity/traffic';
import { Upstreams } from '../../apps/gateway/src/api-proxy/upstreams';
import type { Process } from '../engine/loop';
import { isServing, type Tenant } from '../models/tenant';
import { note, world } from '../world';
import { anyGateway } from './services';

/** The API proxy tries again this often, and for this long, if an API server refuses the connection. */
const RETRY = { everyMs: 500, times: 10 };

/** A client's request through one replica of the gateway, whose real code wakes the cluster and holds the request. */
export class Request {
  /** `served`, or why it was not. */
  outcome: string | undefined;
  private readonly client = new EventEmitter();
  private readonly process: Process;

  constructor(
    readonly tenant: Tenant,
    readonly kind: 'Ingress' | 'KubernetesAPI',
    /** Called when it is served. Without it, the client keeps its connection open until `close`. */
    onServed?: () => void,
  ) {
    const gateway = anyGateway();
    const [activity, traffic, upstreams] = [
      gateway.part(Activity),
      gateway.part(Traffic),
      gateway.part(Upstreams),
    ];
    this.process = gateway.process;
    note(`${this} reaches ${gateway.label}`);
    if (!activity || !traffic || !upstreams) {
      this.outcome = 'the gateway is down';
      return;
    }
    void this.process.run(async () => {
      await world.loop.sleep(0);
      this.outcome = await (kind === 'Ingress' ? this.toPod(traffic) : this.toApi(activity, upstreams));
      note(`${this} ends: ${this.outcome}`);
      if (this.outcome !== 'served' || onServed) this.close();
      if (this.outcome === 'served' && onServed) world.loop.after(0, onServed);
    });
  }

  /** A request is lost with the process that holds it. */
  get isHeld(): boolean {
    return !this.outcome && !this.process.dead;
  }

  close(): void {
    world.loop.after(0, () => this.process.run(() => this.client.emit('close')), this.process);
  }

  toString(): string {
    return `A request to ${this.tenant.api.name}'s ${this.kind}`;
  }

  private toPod(traffic: Traffic): Promise<string> {
    const { client, tenant } = this;
    const describe = () => ({ cause: 'Ingress' as const });
    return traffic.serve({ clusterId: tenant.cluster.spec.id, describe, hold: 'always', client }, async () =>
      world.guests.some(
        ({ node, sound }) =>
          sound &&
          node?.tenant === tenant &&
          tenant.podsOn(node.name).some((pod) => isServing(pod) && pod.metadata.labels?.app === 'web'),
      ),
    );
  }

  private async toApi(activity: Activity, upstreams: Upstreams): Promise<string> {
    const { id, grants } = this.tenant.cluster.spec;
    const use = activity.begin(id, () => ({ cause: 'KubernetesAPI' }));
    this.client.once('close', use.end);
    await use.recorded;
    for (let tries = 0; tries < RETRY.times; tries++) {
      if (!(await upstreams.whenServing(id, grants[0]!, this.client as never))) return 'not serving';
      if (this.tenant.api.isUp) return 'served';
      await world.loop.sleep(RETRY.everyMs);
    }
    return 'the API server did not answer';
  }
}
