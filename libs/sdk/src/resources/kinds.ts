import { GROUP } from '../names';
import type { Account } from './account';
import type { Cluster } from './cluster';
import type { ComputeContract } from './compute-contract';
import type { Infra } from './infra';
import type { Kind } from './kind';
import type { LoadBalancer } from './load-balancer';
import type { NodeClaim } from './node-claim';
import type { Domain, Route } from './route';
import type { UsageRecord } from './usage-record';
import type { Volume } from './volume';

export const VERSION = 'v1alpha1';
const apiVersion = `${GROUP}/${VERSION}`;

export const Clusters: Kind<Cluster> = { apiVersion, kind: 'Cluster', plural: 'clusters' };
export const NodeClaims: Kind<NodeClaim> = { apiVersion, kind: 'NodeClaim', plural: 'nodeclaims' };
export const Infras: Kind<Infra> = { apiVersion, kind: 'Infra', plural: 'infras' };
export const ComputeContracts: Kind<ComputeContract> = {
  apiVersion,
  kind: 'ComputeContract',
  plural: 'computecontracts',
};
export const LoadBalancers: Kind<LoadBalancer> = {
  apiVersion,
  kind: 'LoadBalancer',
  plural: 'loadbalancers',
};
export const Routes: Kind<Route> = { apiVersion, kind: 'Route', plural: 'routes' };
export const Domains: Kind<Domain> = { apiVersion, kind: 'Domain', plural: 'domains' };
export const Accounts: Kind<Account> = { apiVersion, kind: 'Account', plural: 'accounts' };
export const UsageRecords: Kind<UsageRecord> = { apiVersion, kind: 'UsageRecord', plural: 'usagerecords' };
export const Volumes: Kind<Volume> = { apiVersion, kind: 'Volume', plural: 'volumes' };
