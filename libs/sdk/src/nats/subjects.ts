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
import { CollectLogsReply, CollectLogsRequest } from './logs';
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
  HibernateReply,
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
  UrlsReply,
  UnsupportedArchitectureCommand,
  UnsupportedArchitectureReply,
  UserDataReply,
  UserDataRequest,
  ZonesReply,
} from './payloads';
import { VouchCommand, VouchReply } from './vouches';

interface CommandDefinition<Request = PayloadClass, Reply = PayloadClass> {
  request: Request;
  reply: Reply;
  /** The errors that it can return besides `invalid`, `unavailable` and `internal`, which any command can. */
  errors: readonly ErrorCode[];
  timeoutMs: number;
}

function command<Request, Reply>(
  request: Request,
  reply: Reply,
  timeoutMs: number,
  ...errors: ErrorCode[]
): CommandDefinition<Request, Reply> {
  return { request, reply, errors, timeoutMs };
}

const SECRET_ERRORS: ErrorCode[] = ['not-found', 'conflict', 'too-large'];

/** Every command. Each is safe to repeat. */
export const COMMANDS = {
  'ebb.v1.node-market.provision': command(ProvisionRequest, ProvisionReply, 30_000, 'not-found', 'conflict'),
  'ebb.v1.node-market.release': command(ReleaseRequest, ReleaseReply, 10_000, 'not-found'),
  'ebb.v1.node-market.admit': command(AdmitRequest, AdmitReply, 20_000, 'unauthorized', 'forbidden'),
  'ebb.v1.node-market.agent-log': command(AgentLogCommand, AgentLogReply, 20_000, 'unauthorized'),
  'ebb.v1.node-market.unsupported-architecture': command(
    UnsupportedArchitectureCommand,
    UnsupportedArchitectureReply,
    20_000,
    'unauthorized',
    'forbidden',
  ),
  'ebb.v1.node-market.bidders': command(AboutAccount, BiddersReply, 30_000),
  'ebb.v1.node-market.vouch': command(VouchCommand, VouchReply, 30_000, 'forbidden', 'conflict'),
  'ebb.v1.node-market.push': command(PushRequest, PushReply, 30_000),
  'ebb.v1.node-market.zones': command(AboutCluster, ZonesReply, 5_000, 'not-found'),
  'ebb.v1.scaler.explain': command(AboutCluster, ExplainReply, 20_000, 'not-found', 'conflict'),
  'ebb.v1.scaler.load': command(AboutCluster, LoadReply, 5_000),
  'ebb.v1.scaler.demand': command(AboutCluster, DemandReply, 5_000),
  'ebb.v1.scaler.hibernate': command(AboutCluster, HibernateReply, 20_000, 'not-found', 'conflict'),
  'ebb.v1.gateway.user-data': command(UserDataRequest, UserDataReply, 5_000),
  'ebb.v1.gateway.tunnel-listener': command(AboutCluster, TunnelListenerReply, 5_000),
  'ebb.v1.gateway.drain-requests': command(AboutCluster, DrainRequestsReply, 8_000),
  'ebb.v1.gateway.network-rules': command(NetworkRulesRequest, NetworkRulesReply, 30_000, 'not-found'),
  'ebb.v1.gateway.collect-logs': command(CollectLogsRequest, CollectLogsReply, 5_000, 'not-found'),
  'ebb.v1.cloud-controller.snapshot': command(AboutCluster, SnapshotReply, 5_000, 'not-found'),
  'ebb.v1.cloud-controller.urls': command(AboutCluster, UrlsReply, 5_000),
  'ebb.v1.secrets.list': command(AboutCluster, SecretVersions, 30_000, ...SECRET_ERRORS),
  'ebb.v1.secrets.get': command(GetSecretCommand, SecretContent, 30_000, ...SECRET_ERRORS),
  'ebb.v1.secrets.history': command(SecretHistoryCommand, SecretVersions, 30_000, ...SECRET_ERRORS),
  'ebb.v1.secrets.set': command(SetSecretCommand, SecretVersion, 30_000, ...SECRET_ERRORS),
  'ebb.v1.secrets.delete': command(DeleteSecretCommand, SecretVersion, 30_000, ...SECRET_ERRORS),
  'ebb.v1.secrets.rollback': command(RollBackSecretCommand, SecretVersion, 30_000, ...SECRET_ERRORS),
} as const satisfies Record<`ebb.v1.${string}.${string}`, CommandDefinition>;

/** Every event. An event only announces that a phase changed. Read the resource for its current state. */
export const EVENTS = {
  'ebb.v1.event.cluster': ClusterEvent,
  'ebb.v1.event.claim': ClaimEvent,
} as const satisfies Record<`ebb.v1.event.${string}`, PayloadClass>;

export type Command = keyof typeof COMMANDS;
export type RequestOf<C extends Command> = InstanceType<(typeof COMMANDS)[C]['request']>;
export type ReplyOf<C extends Command> = InstanceType<(typeof COMMANDS)[C]['reply']>;

export type EventSubject = keyof typeof EVENTS;
export type EventOf<E extends EventSubject> = InstanceType<(typeof EVENTS)[E]>;
