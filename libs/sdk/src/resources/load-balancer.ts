import * as z from 'zod';
import { clusterRef, did, flag, name } from './fields';
import type { Resource } from './kind';

export const LOAD_BALANCER_LIMITS = { ports: 8, backends: 64, sourceRanges: 64 } as const;

const portNumber = z.int().min(1).max(65_535);

const port = z.object({
  port: portNumber.describe('The port of the Service.'),
  gatewayPort: portNumber.optional().describe('The dedicated gateway port that forwards to this port.'),
  shares: z.enum(['http', 'tls']).optional().describe('The protocol routed here from the shared port.'),
  backends: z.array(z.object({ address: z.string(), port: portNumber })).max(LOAD_BALANCER_LIMITS.backends),
});

export const loadBalancerSpec = z.object({
  cluster: clusterRef,
  account: did,
  service: z.object({ namespace: name, name }),
  hostname: z.string().optional().describe('The host name, with its subdomains, on the shared port.'),
  ports: z.array(port).max(LOAD_BALANCER_LIMITS.ports),
  sourceRanges: z
    .array(z.string())
    .max(LOAD_BALANCER_LIMITS.sourceRanges)
    .optional()
    .describe('Only clients in these CIDR ranges are served.'),
  sticky: flag('If true, a client address always reaches the same backend.'),
});

export type LoadBalancerSpec = z.infer<typeof loadBalancerSpec>;
export type LoadBalancerPort = z.infer<typeof port>;
export type Backend = LoadBalancerPort['backends'][number];
export type LoadBalancer = Resource<LoadBalancerSpec>;
