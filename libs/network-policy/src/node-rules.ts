import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { Range } from './ranges';

export const PROTOCOLS = ['tcp', 'udp', 'sctp'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

export type Direction = 'ingress' | 'egress';

/** What a pod allows in one direction. `Peers` stands for the addresses at the other end. */
export interface Filter<Peers = number> {
  /** Allowed with every protocol and port. */
  anyPort?: Peers;
  /** No two entries of one protocol overlap. */
  ports: { protocol: Protocol; first: number; last: number; peers: Peers }[];
}

/** All that a node learns of its cluster's policies. It contains no label, and names no pod of another node. */
export interface NodeRules {
  /** Whether the cluster has any NetworkPolicy. If so, an address that belongs to no pod is blocked. */
  hasPolicies: boolean;
  /** The node's pods by uid, with indexes into `filters`. A direction that has no filter allows everything. */
  pods: Record<string, Partial<Record<Direction, number>>>;
  /** Their peers are indexes into `addressSets`. */
  filters: Filter[];
  addressSets: (readonly Range[])[];
  /** For each address range (slot), the uid of the NodeClaim whose node had it when the rules were compiled. */
  rentals: Record<number, string>;
}

/** What cloud-controller sends to a node. */
export interface RulesUpdate {
  /** Generations count up within an epoch. Each run of the controller has its own epoch. */
  epoch: string;
  generation: number;
  /** Every node of the cluster has the rules of this generation, or later ones. */
  settled: number;
  rules: NodeRules;
}

/** A node's answer, once the rules are in force. */
export type RulesAnswer = { addresses: Record<string, string> } | { error: string };

/** Appears in a pod's FailedCreatePodSandBox Event, and shows that the pod's node is not at fault. */
export const WAITS_FOR_RULES = 'The pod waits for NetworkPolicy rules';

/** Encodes an update as one line of text. */
export async function encodeUpdate(update: RulesUpdate): Promise<string> {
  return (await promisify(gzip)(JSON.stringify(update))).toString('base64');
}

export async function decodeUpdate(line: string): Promise<RulesUpdate> {
  return JSON.parse((await promisify(gunzip)(Buffer.from(line, 'base64'))).toString()) as RulesUpdate;
}
