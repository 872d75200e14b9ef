import { keyOf, NetworkPolicies } from '@ebbtide/controller-kit';
import { Turns } from '@ebbtide/host';
import { Hosting, Tenants } from '@ebbtide/hosting';
import { POLICIES_NOT_ENFORCED } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { COMPONENT } from './settings';

/** As long as an Event lasts. An older policy has had its own. */
const NEW_MS = 3_600_000;

/** Leaves an Event on each new NetworkPolicy. The API server warns at once, but a tool may show no warnings. */
@Injectable()
export class PolicyNotices implements OnLeading {
  private readonly turns = new Turns();
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('network-policies', (key) =>
      this.turns.take(key.split('/')[0] ?? '', () => this.tell(key)),
    );
    this.tenants.onConnect((tenant) =>
      tenant.watch(NetworkPolicies).onChange(({ metadata }, { previous }) => {
        if (!previous && Date.now() - Date.parse(metadata?.creationTimestamp ?? '') < NEW_MS)
          queue.add(`${tenant.clusterId}/${keyOf(metadata)}`, tenant.cluster);
      }),
    );
  }

  private async tell(key: string): Promise<undefined> {
    const [clusterId = '', namespace, name] = key.split('/');
    const tenant = this.tenants.get(clusterId);
    const uid = tenant?.watch(NetworkPolicies).get(keyOf({ namespace, name }))?.metadata?.uid;
    if (!uid) return;
    const about = {
      apiVersion: NetworkPolicies.apiVersion,
      kind: NetworkPolicies.kind,
      namespace,
      name,
      uid,
    };
    await tenant?.tell(COMPONENT, about, {
      type: 'Warning',
      reason: 'NotEnforced',
      message: POLICIES_NOT_ENFORCED,
    });
  }
}
