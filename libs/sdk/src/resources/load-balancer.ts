import * as z from 'zod';
import { clusterRef, did, name } from './fields';
import type { Resource } from './kind';

export const LOAD_BALANCER_LIMITS = { ports: 8, backends: 64, sourceRanges: 64 } as const;

const portNumber = z.int().min(1).max(65_535);

const port = z.object({
  port: portNumber.describe("The Service's."),
  gatewayPort: portNumber.optional().describe('The port of the gateway that leads to it alone.'),
  shares: z.enum(['http', 'tls']).optional().describe('Or what leads to it from the shared port.'),
  backends: z.array(z.object({ address: z.string(), port: portNumber })).max(LOAD_BALANCER_LIMITS.backends),
});

export const loadBalancerSpec = z.object({
  cluster: clusterRef,
  account: did,
  service: z.object({ namespace: name, name }),
  hostname: z.string().optional().describe('Its name on the shared port. Names below it are its own too.'),
  ports: z.array(port).max(LOAD_BALANCER_LIMITS.ports),
  sourceRanges: z
    .array(z.string())
    .max(LOAD_BALANCER_LIMITS.sourceRanges)
    .optional()
    .describe('Only clients from these are served.'),
  sticky: z.boolean().optional().describe("A client's address picks its back end."),
});

export type LoadBalancerSpec = z.infer<typeof loadBalancerSpec>;
export type LoadBalancerPort = z.infer<typeof port>;
export type Backend = LoadBalancerPort['backends'][number];
export type LoadBalancer = Resource<LoadBalancerSpec>;
