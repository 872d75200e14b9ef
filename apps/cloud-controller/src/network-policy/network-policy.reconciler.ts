import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Namespaces, NetworkPolicies, Nodes, paced, Pods, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { compilePolicies, isOnPodNetwork, TooComplexError } from '@ebbtide/network-policy';
import { Bus, isHeld, rentalUid, slotOf } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { inSlices } from '@ebbtide/time-slices';
import { Injectable } from '@nestjs/common';
import type { Pod } from 'kubernetes-types/core/v1';
import { RulesDelivery } from './delivery';
import { RulesDistribution } from './distribution';
import { lagsBehind } from './staleness';

const REST_MS_PER_POD = 0.1;
const CATCH_UP_MS = 25;

interface ClusterState {
  distribution: RulesDistribution;
  delivery: RulesDelivery;
  /** The uids of the pods that have rules. */
  admitted: Set<string | undefined>;
}

/** What of a pod goes into rules. */
function policyFactsOf(pod: Pod): unknown {
  return isOnPodNetwork(pod) && [pod.metadata?.labels, pod.status?.podIP];
}

/** Compiles each running cluster's NetworkPolicies, and has each node's rules delivered to it. */
@Injectable()
export class NetworkPolicyReconciler implements OnLeading {
  private readonly states = new WeakMap<Tenant, ClusterState>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly bus: Bus,
  ) {}

  onLeading(): void {
    const compilations = this.hosting.queue(
      'network-policies',
      paced(
        (clusterId) => REST_MS_PER_POD * (this.stateOf(clusterId)?.admitted.size ?? 0),
        (clusterId) => this.compile(clusterId, (rental, tenant) => deliver(tenant, rental)),
      ),
    );
    const deliveries = this.hosting.queue('network-rules', async (key) => {
      const [clusterId = '', rental = ''] = key.split('/');
      return this.stateOf(clusterId)?.delivery.deliver(rental);
    });
    const deliver = ({ clusterId, cluster }: Tenant, rental: string): void =>
      deliveries.add(`${clusterId}/${rental}`, cluster);

    this.hosting.claims.onChange((claim, { previous, deleted }) => {
      if (deleted || !previous || isHeld(previous) !== isHeld(claim))
        compilations.addCluster(claim.spec.cluster);
    });
    this.tenants.onConnect((tenant) => {
      const recompile = (): void => compilations.addCluster(tenant.cluster);
      const distribution = new RulesDistribution(randomUUID());
      const delivery = new RulesDelivery(tenant, distribution, this.hosting, this.bus, recompile);
      this.states.set(tenant, { distribution, delivery, admitted: new Set() });
      tenant.watch(NetworkPolicies).onChange(recompile);
      tenant.watch(Namespaces).onChange(recompile);
      tenant.watch(Nodes).onChange((_, { previous, deleted }) => (deleted || !previous) && recompile());
      tenant.watch(Pods).onChange((pod, { previous, deleted }) => {
        const before = previous ? policyFactsOf(previous) : false;
        if (!isDeepStrictEqual(before, !deleted && policyFactsOf(pod))) recompile();
      });
      for (const informer of informersOf(tenant)) informer.onCurrent(recompile);
    });
  }

  private stateOf(clusterId: string): ClusterState | undefined {
    const tenant = this.tenants.get(clusterId);
    return tenant && this.states.get(tenant);
  }

  private async compile(
    clusterId: string,
    deliver: (rental: string, tenant: Tenant) => void,
  ): Promise<Requeue> {
    const [tenant, state] = [this.tenants.get(clusterId), this.stateOf(clusterId)];
    if (!tenant || !state || !informersOf(tenant).every(({ current }) => current)) return;
    const pods = tenant.watch(Pods).list().filter(isOnPodNetwork);
    // The two watches race, and a new pod must be under every policy that was written before it.
    if (pods.some(({ metadata }) => !state.admitted.has(metadata?.uid))) {
      const listed = await tenant.api.list(NetworkPolicies, { metadataOnly: true });
      if (lagsBehind(tenant.watch(NetworkPolicies).list(), listed)) return { at: Date.now() + CATCH_UP_MS };
    }
    const nodes = this.hosting
      .claimsOf(clusterId)
      .filter(isHeld)
      .map((claim) => ({
        name: claim.metadata.name,
        slot: slotOf(claim.spec.address) ?? 0,
        rental: rentalUid(claim),
        addresses: state.distribution.addressesOf(rentalUid(claim)),
      }));
    const namespaces = new Map(
      tenant
        .watch(Namespaces)
        .list()
        .map(({ metadata }) => [metadata?.name ?? '', metadata?.labels]),
    );
    const policies = tenant.watch(NetworkPolicies).list();
    const registered = nodes.filter(({ name }) => tenant.watch(Nodes).get(name));
    try {
      const compiled = await inSlices(compilePolicies({ policies, pods, namespaces, nodes }));
      state.admitted = new Set(pods.map(({ metadata }) => metadata?.uid));
      const published = registered.flatMap((node) => {
        const rules = compiled.get(node.name);
        return rules ? { node, rules } : [];
      });
      for (const rental of await inSlices(state.distribution.publish(published, Date.now())))
        deliver(rental, tenant);
    } catch (error) {
      if (!(error instanceof TooComplexError)) throw error;
      for (const { name } of registered) await state.delivery.warn(name, error.message);
    }
  }
}

function informersOf(tenant: Tenant): { current: boolean; onCurrent(handler: () => void): void }[] {
  return [tenant.watch(NetworkPolicies), tenant.watch(Namespaces), tenant.watch(Nodes), tenant.watch(Pods)];
}
