import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Clock } from '@ebbtide/clock';
import {
  afterSync,
  Namespaces,
  NetworkPolicies,
  Nodes,
  Pods,
  watch,
  type Requeue,
  type Source,
} from '@ebbtide/controller-kit';
import {
  Hosting,
  requestFor,
  Tenants,
  type ClusterController,
  type ClusterRequest,
  type Tenant,
} from '@ebbtide/hosting';
import { compilePolicies, isOnPodNetwork, TooComplexError } from '@ebbtide/network-policy';
import { Bus, isHeld, placeOf, rentalUid } from '@ebbtide/sdk';
import { inSlices } from '@ebbtide/time-slices';
import { Injectable } from '@nestjs/common';
import type { Pod } from 'kubernetes-types/core/v1';
import { areSynced, watchKinds } from '../informers';
import { RulesDelivery } from './delivery';
import { RulesDistribution } from './distribution';
import { lagsBehind } from './staleness';

/** The pause after a compilation grows with the cluster, so that no one cluster keeps this service busy. */
const PAUSE_MS_PER_POD = 0.1;
const CATCH_UP_MS = 25;

interface ClusterState {
  distribution: RulesDistribution;
  delivery: RulesDelivery;
  /** The uids of the pods that have rules. */
  admitted: Set<string | undefined>;
}

/** The fields of a pod that affect the compiled rules. */
function policyFactsOf(pod: Pod): unknown {
  return isOnPodNetwork(pod) && [pod.metadata?.labels, pod.status?.podIP];
}

/** Compiles each running cluster's NetworkPolicies into rules for each node, and delivers them. */
@Injectable()
export class NetworkPolicyReconciler {
  private readonly states = new WeakMap<Tenant, ClusterState>();
  private readonly compilations: ClusterController;
  private readonly deliveries: ClusterController;

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    this.compilations = hosting.controller({
      name: 'network-policies',
      for: tenants.inEach((tenant) => this.connect(tenant)),
      watches: [
        watch(
          hosting.nodeClaims,
          (nodeClaim, { previous, deleted }) =>
            (deleted || !previous || isHeld(previous) !== isHeld(nodeClaim)) &&
            requestFor(nodeClaim.spec.cluster),
        ),
      ],
      reconcile: (clusterId) => this.compile(clusterId),
      minIntervalMs: (clusterId) => PAUSE_MS_PER_POD * (this.stateOf(clusterId)?.admitted.size ?? 0),
    });
    this.deliveries = hosting.controller({
      name: 'network-rules',
      reconcile: async (key) => {
        const [clusterId = '', rental = ''] = key.split('/');
        return this.stateOf(clusterId)?.delivery.deliver(rental);
      },
    });
  }

  /** Sets up the state of a newly connected cluster, and returns the sources that make its rules compile again. */
  private connect(tenant: Tenant): Source<ClusterRequest>[] {
    const request = requestFor(tenant.cluster);
    const recompile = (): void => this.compilations.enqueue(request);
    const distribution = new RulesDistribution(randomUUID());
    const delivery = new RulesDelivery(tenant, distribution, this.hosting, this.bus, this.clock, recompile);
    this.states.set(tenant, { distribution, delivery, admitted: new Set() });
    return [
      ...watchKinds(tenant, [NetworkPolicies, Namespaces]),
      watch(tenant.watch(Nodes), (_, { previous, deleted }) => (deleted || !previous) && request),
      watch(tenant.watch(Pods), (pod, { previous, deleted }) => {
        const before = previous ? policyFactsOf(previous) : false;
        return !isDeepStrictEqual(before, !deleted && policyFactsOf(pod)) && request;
      }),
      ...[tenant.watch(Nodes), tenant.watch(Pods)].map((informer) => afterSync(informer, () => request)),
    ];
  }

  private stateOf(clusterId: string): ClusterState | undefined {
    const tenant = this.tenants.get(clusterId);
    return tenant && this.states.get(tenant);
  }

  private async compile(clusterId: string): Promise<Requeue> {
    const [tenant, state] = [this.tenants.get(clusterId), this.stateOf(clusterId)];
    if (!tenant || !state || !areSynced(tenant, [NetworkPolicies, Namespaces, Nodes, Pods])) return;
    const pods = tenant.watch(Pods).list().filter(isOnPodNetwork);
    // The pod and policy informers race, and a new pod must be subject to every policy created before it.
    if (pods.some(({ metadata }) => !state.admitted.has(metadata?.uid))) {
      const listed = await tenant.api.list(NetworkPolicies, { metadataOnly: true });
      if (lagsBehind(tenant.watch(NetworkPolicies).list(), listed))
        return { at: this.clock.now() + CATCH_UP_MS };
    }
    const nodes = this.hosting
      .nodeClaimsOf(clusterId)
      .filter(isHeld)
      .map((nodeClaim) => ({
        name: nodeClaim.metadata.name,
        ...placeOf(nodeClaim.spec),
        rental: rentalUid(nodeClaim),
        addresses: state.distribution.addressesOf(rentalUid(nodeClaim)),
      }));
    const cached = tenant.watch(Namespaces).list();
    const namespaces = new Map(cached.map(({ metadata }) => [metadata?.name ?? '', metadata?.labels]));
    const policies = tenant.watch(NetworkPolicies).list();
    const registered = nodes.filter(({ name }) => tenant.watch(Nodes).get(name));
    try {
      const compiled = await inSlices(compilePolicies({ policies, pods, namespaces, nodes }));
      state.admitted = new Set(pods.map(({ metadata }) => metadata?.uid));
      const published = registered.flatMap((node) => {
        const rules = compiled.get(node.name);
        return rules ? { node, rules } : [];
      });
      for (const rental of await inSlices(state.distribution.publish(published, this.clock.now())))
        this.deliveries.enqueue(requestFor(tenant.cluster, rental));
    } catch (error) {
      if (!(error instanceof TooComplexError)) throw error;
      for (const { name } of registered) await state.delivery.warn(name, error.message);
    }
  }
}
