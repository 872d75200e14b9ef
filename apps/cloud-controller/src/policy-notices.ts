import { keyOf, NetworkPolicies } from '@ebbtide/controller-kit';
import { Hosting, Tenants } from '@ebbtide/hosting';
import { POLICIES_NOT_ENFORCED } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { COMPONENT } from './settings';

/**
 * Leaves an Event on each NetworkPolicy, when it is made and at each wake. The API server warns at once, but a
 * tool may show no warnings.
 */
@Injectable()
export class PolicyNotices implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('network-policies', (key) => this.tell(key));
    this.tenants.onConnect((tenant) =>
      tenant.watch(NetworkPolicies).onChange(({ metadata }, { previous }) => {
        if (!previous) queue.add(`${tenant.clusterId}/${keyOf(metadata)}`, tenant.cluster);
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
