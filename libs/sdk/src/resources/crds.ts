import * as z from 'zod';
import { GROUP } from '../names';
import { accountSpec, accountStatus } from './account';
import { clusterSpec, clusterStatus } from './cluster';
import { computeContractSpec, computeContractStatus } from './compute-contract';
import { immutable } from './fields';
import { infraSpec } from './infra';
import type { Kind, KubeObject } from './kind';
import {
  Accounts,
  Clusters,
  ComputeContracts,
  Domains,
  Infras,
  LoadBalancers,
  NodeClaims,
  Routes,
  UsageRecords,
  VERSION,
  Volumes,
} from './kinds';
import { loadBalancerSpec } from './load-balancer';
import { nodeClaimSpec, nodeClaimStatus } from './node-claim';
import { domainSpec, domainStatus, routeSpec } from './route';
import { usageRecordSpec } from './usage-record';
import { volumeSpec, volumeStatus } from './volume';

export interface CustomResourceDefinition extends KubeObject {
  metadata: { name: string };
  spec: object;
}

/** The CRDs of the group, generated from the same schemas as the types. */
export function customResourceDefinitions(): CustomResourceDefinition[] {
  return [
    define(Clusters, clusterSpec, clusterStatus, {
      Phase: '.status.phase',
      Reason: '.status.reason',
      Account: '.spec.account',
      URL: '.status.url',
    }),
    define(NodeClaims, nodeClaimSpec.meta(immutable), nodeClaimStatus, {
      Cluster: '.spec.cluster.name',
      Shape: '.spec.shape.name',
      Phase: '.status.phase',
      Bidder: '.status.bidder',
    }),
    define(Infras, infraSpec, undefined, { Cluster: '.spec.cluster.name', Account: '.spec.account' }),
    define(ComputeContracts, computeContractSpec.meta(immutable), computeContractStatus, {
      Claim: '.spec.claim.name',
      Phase: '.status.phase',
      Bidder: '.status.winner.bidder',
    }),
    define(LoadBalancers, loadBalancerSpec, undefined, {
      Cluster: '.spec.cluster.name',
      Service: '.spec.service.name',
      Account: '.spec.account',
      Port: '.spec.ports[0].gatewayPort',
      Hostname: '.spec.hostname',
    }),
    define(Routes, routeSpec, undefined, {
      Cluster: '.spec.cluster.name',
      Ingress: '.spec.ingress.name',
      Hostname: '.spec.hostname',
    }),
    define(Domains, domainSpec, domainStatus, {
      Cluster: '.spec.cluster.name',
      Host: '.spec.host',
      Account: '.spec.account',
      Phase: '.status.phase',
    }),
    define(Accounts, accountSpec, accountStatus, {
      DID: '.spec.did',
      Handle: '.spec.handle',
      Authorization: '.status.authorization',
      Suspended: '.spec.suspended',
      Admitted: '.spec.admitted',
    }),
    define(UsageRecords, usageRecordSpec, undefined, {
      Cluster: '.spec.cluster.name',
      Account: '.spec.account',
    }),
    define(Volumes, volumeSpec, volumeStatus, {
      Cluster: '.spec.cluster.name',
      Claim: '.spec.claim.name',
      Node: '.spec.attachment.node',
      Problem: '.status.problem.reason',
    }),
  ];
}

function define(
  { kind, plural }: Kind<KubeObject>,
  spec: z.ZodType,
  status: z.ZodType | undefined,
  columns: Record<string, string>,
): CustomResourceDefinition {
  // The default gives an object a phase from the moment it is stored.
  const properties = { spec: openApi(spec), ...(status && { status: { ...openApi(status), default: {} } }) };
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', required: ['spec'], properties } },
    subresources: status ? { status: {} } : {},
    additionalPrinterColumns: [
      ...Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath, type: 'string' })),
      { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' },
    ],
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind, plural, singular: kind.toLowerCase(), categories: ['ebbtide'] },
      versions: [version],
    },
  };
}

function openApi(schema: z.ZodType): object {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      // A field with a default may be left out.
      jsonSchema.required &&= jsonSchema.required.filter((field) => {
        const property = jsonSchema.properties?.[field];
        return typeof property !== 'object' || property.default === undefined;
      });
    },
  });
}
