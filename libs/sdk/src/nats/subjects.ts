import type { ErrorCode } from '../errors';
import type { PayloadClass } from '../payload';
import {
  DeleteSecretCommand,
  GetSecretCommand,
  RollBackSecretCommand,
  SecretContent,
  SecretHistoryCommand,
  SecretVersion,
  SecretVersions,
  SetSecretCommand,
} from '../secrets';
import {
  AboutAccount,
  AboutCluster,
  AdmitReply,
  AdmitRequest,
  AgentLogCommand,
  AgentLogReply,
  BiddersReply,
  ClaimEvent,
  ClusterEvent,
  DemandReply,
  DrainRequestsReply,
  ExplainReply,
  LoadReply,
  NetworkRulesReply,
  NetworkRulesRequest,
  ProvisionReply,
  ProvisionRequest,
  PushReply,
  PushRequest,
  ReleaseReply,
  ReleaseRequest,
  SnapshotReply,
  TunnelListenerReply,
  UserDataReply,
  UserDataRequest,
  ZonesReply,
} from './payloads';

interface CommandDefinition {
  request: PayloadClass;
  reply: PayloadClass;
  /** Beside `invalid`, `unavailable` and `internal`, which any command can answer. */
  errors: readonly ErrorCode[];
  timeoutMs: number;
}

const ON_SECRETS = { errors: ['not-found', 'conflict', 'too-large'], timeoutMs: 30_000 } as const;

/** Every command. Each is safe to repeat. */
export const COMMANDS = {
  'ebb.v1.node-market.provision': {
    request: ProvisionRequest,
    reply: ProvisionReply,
    errors: ['not-found', 'conflict'],
    timeoutMs: 30_000,
  },
  'ebb.v1.node-market.release': {
    request: ReleaseRequest,
    reply: ReleaseReply,
    errors: ['not-found'],
    timeoutMs: 10_000,
  },
  'ebb.v1.node-market.admit': {
    request: AdmitRequest,
    reply: AdmitReply,
    errors: ['unauthorized', 'forbidden'],
    timeoutMs: 20_000,
  },
  'ebb.v1.node-market.agent-log': {
    request: AgentLogCommand,
    reply: AgentLogReply,
    errors: ['unauthorized'],
    timeoutMs: 20_000,
  },
  'ebb.v1.node-market.bidders': {
    request: AboutAccount,
    reply: BiddersReply,
    errors: [],
    timeoutMs: 30_000,
  },
  'ebb.v1.node-market.push': { request: PushRequest, reply: PushReply, errors: [], timeoutMs: 30_000 },
  'ebb.v1.node-market.zones': {
    request: AboutCluster,
    reply: ZonesReply,
    errors: ['not-found'],
    timeoutMs: 5_000,
  },
  'ebb.v1.scaler.explain': {
    request: AboutCluster,
    reply: ExplainReply,
    errors: ['not-found', 'conflict'],
    timeoutMs: 20_000,
  },
  'ebb.v1.scaler.load': { request: AboutCluster, reply: LoadReply, errors: [], timeoutMs: 5_000 },
  'ebb.v1.scaler.demand': {
    request: AboutCluster,
    reply: DemandReply,
    errors: [],
    timeoutMs: 5_000,
  },
  'ebb.v1.gateway.user-data': {
    request: UserDataRequest,
    reply: UserDataReply,
    errors: [],
    timeoutMs: 5_000,
  },
  'ebb.v1.gateway.tunnel-listener': {
    request: AboutCluster,
    reply: TunnelListenerReply,
    errors: [],
    timeoutMs: 5_000,
  },
  'ebb.v1.gateway.drain-requests': {
    request: AboutCluster,
    reply: DrainRequestsReply,
    errors: [],
    timeoutMs: 8_000,
  },
  'ebb.v1.gateway.network-rules': {
    request: NetworkRulesRequest,
    reply: NetworkRulesReply,
    errors: ['not-found'],
    timeoutMs: 30_000,
  },
  'ebb.v1.cloud-controller.snapshot': {
    request: AboutCluster,
    reply: SnapshotReply,
    errors: ['not-found'],
    timeoutMs: 5_000,
  },
  'ebb.v1.secrets.list': { request: AboutCluster, reply: SecretVersions, ...ON_SECRETS },
  'ebb.v1.secrets.get': { request: GetSecretCommand, reply: SecretContent, ...ON_SECRETS },
  'ebb.v1.secrets.history': { request: SecretHistoryCommand, reply: SecretVersions, ...ON_SECRETS },
  'ebb.v1.secrets.set': { request: SetSecretCommand, reply: SecretVersion, ...ON_SECRETS },
  'ebb.v1.secrets.delete': { request: DeleteSecretCommand, reply: SecretVersion, ...ON_SECRETS },
  'ebb.v1.secrets.rollback': { request: RollBackSecretCommand, reply: SecretVersion, ...ON_SECRETS },
} as const satisfies Record<`ebb.v1.${string}.${string}`, CommandDefinition>;

/** Every event. An event is a hint that a phase changed: the resources hold the truth. */
export const EVENTS = {
  'ebb.v1.event.cluster': ClusterEvent,
  'ebb.v1.event.claim': ClaimEvent,
} as const satisfies Record<`ebb.v1.event.${string}`, PayloadClass>;

export type Command = keyof typeof COMMANDS;
export type RequestOf<C extends Command> = InstanceType<(typeof COMMANDS)[C]['request']>;
export type ReplyOf<C extends Command> = InstanceType<(typeof COMMANDS)[C]['reply']>;

export type EventSubject = keyof typeof EVENTS;
export type EventOf<E extends EventSubject> = InstanceType<(typeof EVENTS)[E]>;
