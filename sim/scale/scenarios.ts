import { createCluster, signIn } from '../installation';
import { Tenant } from '../models/tenant';
import { createDeployment } from '../workloads';
import { world } from '../world';

export interface Scenario {
  title: string;
  /** Stores the accounts and clusters. `share` is 1 at full size. */
  populate(share: number): void;
  /** Gives one awake cluster its work. */
  deploy(tenant: Tenant, share: number): void;
  /** How many nodes that work needs, in all. */
  nodes: number;
}

const CLUSTERS_AN_ACCOUNT = 10;
const ONE_AWAKE_IN = 50;
/** Thirty fill a large node. */
const POD_MILLIS = 260;

export const SCENARIOS: Record<string, Scenario> = {
  fleet: {
    title: '10,000 clusters of 1,000 accounts. 200 are awake, each with 60 pods on 2 nodes',
    nodes: 400,
    populate(share) {
      let account = '';
      for (let index = 0; index < 10_000 * share; index++) {
        // A DID has no 0, 1, 8 or 9, and is padded with 2.
        const name = [...String(index)].map((digit) => 'abcdefghij'[Number(digit)]).join('');
        if (index % CLUSTERS_AN_ACCOUNT === 0) account = signIn(name);
        const asleep = index % ONE_AWAKE_IN !== 0;
        const cluster = createCluster(account, `c${index}`, {}, asleep);
        if (!asleep) world.tenants.push(new Tenant(cluster));
      }
    },
    deploy: (tenant) => createDeployment(tenant, 'web', POD_MILLIS, 60),
  },
  giant: {
    title: 'One cluster of 1,000 nodes, with 30,000 pods in 300 Deployments',
    nodes: 1_000,
    populate(share) {
      world.tenants.push(new Tenant(createCluster(signIn('owner'), 'giant', { maxNodes: 1_000 * share })));
    },
    deploy(tenant, share) {
      for (let index = 0; index < 300 * share; index++)
        createDeployment(tenant, `app${index}`, POD_MILLIS, 100);
    },
  },
};
