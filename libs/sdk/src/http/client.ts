import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { pipeline, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { EbbtideError, messageOf } from '../errors';
import { NAME_HINT, NAME_PATTERN } from '../names';
import type { AgentLogReply } from '../nats/payloads';
import type { Cluster } from '../resources/cluster';
import type { NodeClaim } from '../resources/node-claim';
import type {
  SecretContent,
  SecretDeletion,
  SecretRead,
  SecretRollback,
  SecretVersion,
  SecretWrite,
} from '../secrets';
import {
  ADDRESS_HINT,
  isPerson,
  parseClusterAddress,
  type AccountReport,
  type AccountUpdate,
  type AssociationReport,
  type CredentialReply,
  type LoginCompletion,
  type LoginReply,
  type LoginRequest,
  type ShareRequest,
  type SignInReply,
  type SignInRequest,
  type TokenReply,
  type TokenReport,
  type TokenRequest,
  type UsageReport,
} from './accounts';
import { ARCHIVE_TYPE, type BackupRequest, type StoredBackup } from './backups';
import { jsonLines } from './lines';
import type {
  AgentLogRequest,
  ClusterUpdate,
  CreateClusterRequest,
  GrantRequest,
  JoinRequest,
  ScalingChange,
  UpgradeRequest,
} from './payloads';
import type {
  BidderReport,
  ClusterChange,
  Explanation,
  GrantReport,
  JoinReply,
  KubeconfigReply,
} from './replies';

export interface GatewayOptions {
  url: string;
  token?: string;
  /** The CA of the gateway's certificate, as PEM, unless the system trusts it. */
  ca?: string;
}

const SILENCE_LIMIT_MS = 45_000;
/** A backup is made, and a restore is loaded, before the answer starts. */
const TRANSFER_SILENCE_LIMIT_MS = 600_000;

/** The gateway's HTTP API. Every failure is an `EbbtideError`. */
export class GatewayClient {
  constructor(private readonly options: GatewayOptions) {}

  signIn(body: SignInRequest): Promise<SignInReply> {
    return this.call('POST', '/v1/sessions', body);
  }

  /** Starts an OAuth sign-in. */
  beginLogin(body: LoginRequest): Promise<LoginReply> {
    return this.call('POST', '/v1/logins', body);
  }

  finishLogin(body: LoginCompletion): Promise<SignInReply> {
    return this.call('POST', '/v1/logins/finish', body);
  }

  /** Revokes the client's own token. */
  signOut(): Promise<TokenReport> {
    return this.call('DELETE', '/v1/sessions/current');
  }

  getAccount(): Promise<AccountReport> {
    return this.call('GET', '/v1/account');
  }

  /** Starts the deletion. It is over when the token is refused. */
  deleteAccount(): Promise<AccountReport> {
    return this.call('DELETE', '/v1/account');
  }

  /** Releases every node, and then gives up the right to rent in the account's name. */
  withdrawAuthorization(): Promise<AccountReport> {
    return this.call('DELETE', '/v1/account/authorization');
  }

  getAssociation(): Promise<AssociationReport> {
    return this.call('GET', '/v1/account/association');
  }

  /** Asks the operator to endorse the account. */
  associate(): Promise<AssociationReport> {
    return this.call('PUT', '/v1/account/association');
  }

  getUsage(month?: string): Promise<UsageReport> {
    return this.call('GET', `/v1/account/usage${month ? `?month=${encodeURIComponent(month)}` : ''}`);
  }

  listTokens(): Promise<TokenReport[]> {
    return this.call('GET', '/v1/account/tokens');
  }

  createToken(body: TokenRequest): Promise<TokenReply> {
    return this.call('POST', '/v1/account/tokens', body);
  }

  async revokeToken(nameOrId: string): Promise<TokenReport> {
    return this.call('DELETE', `/v1/account/tokens/${segment('token', nameOrId)}`);
  }

  /** For the operator. */
  listAccounts(): Promise<AccountReport[]> {
    return this.call('GET', '/v1/accounts');
  }

  /** For the operator. */
  async updateAccount(account: string, update: AccountUpdate): Promise<AccountReport> {
    return this.call('PATCH', `/v1/accounts/${personSegment(account)}`, update);
  }

  /** The clusters that others share with the account. */
  listShared(): Promise<Cluster[]> {
    return this.call('GET', '/v1/shared');
  }

  async share(name: string, body: ShareRequest): Promise<GrantReport> {
    return this.call('POST', `${pathOf(name)}/shares`, body);
  }

  async unshare(name: string, account: string): Promise<GrantReport> {
    return this.call('DELETE', `${pathOf(name)}/shares/${personSegment(account)}`);
  }

  /** `address` is `NAME`, or `NAME@OWNER` for a cluster that is shared with the account. */
  async credential(address: string): Promise<CredentialReply> {
    return this.call('POST', `${sharedPathOf(address)}/credential`);
  }

  createCluster(body: CreateClusterRequest): Promise<Cluster> {
    return this.call('POST', '/v1/clusters', body);
  }

  listClusters(): Promise<Cluster[]> {
    return this.call('GET', '/v1/clusters');
  }

  async getCluster(address: string): Promise<Cluster> {
    return this.call('GET', sharedPathOf(address));
  }

  async setScaling(name: string, change: ScalingChange): Promise<Cluster> {
    return this.updateCluster(name, change);
  }

  async updateCluster(name: string, update: ClusterUpdate): Promise<Cluster> {
    return this.call('PATCH', pathOf(name), update);
  }

  /** Starts an upgrade. It is over when `status.version` is `spec.version`. */
  async upgradeCluster(name: string, body: UpgradeRequest = {}): Promise<Cluster> {
    return this.call('POST', `${pathOf(name)}/upgrade`, body);
  }

  /** Starts a rotation. It is over when `status.caGeneration` is `spec.caGeneration`. */
  async rotateCa(name: string): Promise<Cluster> {
    return this.call('POST', `${pathOf(name)}/rotate-ca`);
  }

  async explain(address: string): Promise<Explanation> {
    return this.call('GET', `${sharedPathOf(address)}/explain`);
  }

  /** Starts the deletion. `watchCluster` tells when it is over. */
  async deleteCluster(name: string): Promise<Cluster> {
    return this.call('DELETE', pathOf(name));
  }

  async kubeconfig(name: string, grant?: GrantRequest): Promise<string> {
    return (await this.call<KubeconfigReply>('POST', `${pathOf(name)}/kubeconfig`, grant)).kubeconfig;
  }

  async listGrants(name: string): Promise<GrantReport[]> {
    return this.call('GET', `${pathOf(name)}/grants`);
  }

  async revokeGrant(name: string, grant: string): Promise<GrantReport> {
    return this.call('DELETE', `${pathOf(name)}/grants/${segment('grant', grant)}`);
  }

  /** The newest events of the cluster's audit log, oldest first. */
  async auditLog(name: string, tail?: number): Promise<object[]> {
    const response = await this.open(
      'GET',
      `${pathOf(name)}/audit${tail === undefined ? '' : `?tail=${tail}`}`,
    );
    const events: object[] = [];
    try {
      for await (const event of jsonLines<object>(response)) events.push(event);
    } catch (cause) {
      throw this.unreachable(cause);
    }
    return events;
  }

  async listNodes(address: string): Promise<NodeClaim[]> {
    return this.call('GET', `${sharedPathOf(address)}/nodes`);
  }

  async listBackups(name: string): Promise<StoredBackup[]> {
    return this.call('GET', `${pathOf(name)}/backups`);
  }

  /** The bytes of a backup file, which is encrypted for the request's recipient. */
  async *backUp(name: string, body: BackupRequest, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    const response = await this.open(
      'POST',
      `${pathOf(name)}/backup`,
      body,
      signal,
      TRANSFER_SILENCE_LIMIT_MS,
    );
    try {
      yield* response;
    } catch (cause) {
      throw this.unreachable(cause);
    }
  }

  /** Makes a new cluster from a backup that has been decrypted. */
  async restore(name: string, archive: AsyncIterable<Uint8Array>): Promise<Cluster> {
    const [path, body] = [`${pathOf(name)}/restore`, Readable.from(archive, { objectMode: false })];
    // A refusal can come before all is sent.
    const over = new AbortController();
    return this.call<Cluster>('POST', path, body, over.signal, TRANSFER_SILENCE_LIMIT_MS).finally(() =>
      over.abort(),
    );
  }

  /** The newest version at each path, also if it is deleted. */
  async listSecrets(name: string): Promise<SecretVersion[]> {
    return this.call('GET', `${pathOf(name)}/secrets`);
  }

  async getSecret(name: string, secret: SecretRead): Promise<SecretContent> {
    return this.call('POST', `${pathOf(name)}/secrets/get`, secret);
  }

  async setSecret(name: string, secret: SecretWrite): Promise<SecretVersion> {
    return this.call('POST', `${pathOf(name)}/secrets/set`, secret);
  }

  async deleteSecret(name: string, secret: SecretDeletion): Promise<SecretVersion> {
    return this.call('POST', `${pathOf(name)}/secrets/delete`, secret);
  }

  /** Oldest first. */
  async secretHistory(name: string, path: string): Promise<SecretVersion[]> {
    return this.call('POST', `${pathOf(name)}/secrets/history`, { path });
  }

  async rollBackSecret(name: string, secret: SecretRollback): Promise<SecretVersion> {
    return this.call('POST', `${pathOf(name)}/secrets/rollback`, secret);
  }

  listBidders(): Promise<BidderReport[]> {
    return this.call('GET', '/v1/bidders');
  }

  /** The cluster and its claims as they are now, and then each change, until the cluster is deleted. */
  async *watchCluster(name: string, signal?: AbortSignal): AsyncGenerator<ClusterChange> {
    const response = await this.open('GET', `${pathOf(name)}/events`, undefined, signal);
    try {
      for await (const change of jsonLines<ClusterChange>(response)) {
        yield change;
        if (change.type === 'deleted') return;
      }
    } catch (cause) {
      throw this.unreachable(cause);
    }
    throw this.unreachable('it ended the stream');
  }

  /** Watches a cluster until `pick` returns a value. */
  async until<T>(
    name: string,
    pick: (change: ClusterChange) => T | undefined | false,
    signal?: AbortSignal,
  ): Promise<T> {
    for await (const change of this.watchCluster(name, signal)) {
      const picked = pick(change);
      if (picked !== undefined && picked !== false) return picked;
    }
    throw new EbbtideError('not-found', `Cluster ${name} was deleted.`);
  }

  /** For a guest. The client's token is the bidder's workload token. */
  join(body: JoinRequest): Promise<JoinReply> {
    return this.call('POST', '/v1/nodes/join', body);
  }

  /** For a guest, like `join`. */
  sendAgentLog(body: AgentLogRequest): Promise<AgentLogReply> {
    return this.call('POST', '/v1/nodes/log', body);
  }

  private async call<T>(...request: Parameters<GatewayClient['open']>): Promise<T> {
    const response = await this.open(...request);
    return (await json(response).catch((cause: unknown) => Promise.reject(this.unreachable(cause)))) as T;
  }

  private async open(
    method: string,
    path: string,
    body?: object,
    signal?: AbortSignal,
    timeout = SILENCE_LIMIT_MS,
  ): Promise<IncomingMessage> {
    const { url, token, ca } = this.options;
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': body instanceof Readable ? ARCHIVE_TYPE : 'application/json' }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(new URL(path, url), { method, headers, ca, signal, timeout }, resolve);
      call.on('timeout', () => call.destroy(new Error('it is silent'))).on('error', reject);
      if (body instanceof Readable) pipeline(body, call, (error) => error && reject(error));
      else call.end(body && JSON.stringify(body));
    }).catch((cause: unknown) => Promise.reject(this.unreachable(cause)));
    if ((response.statusCode ?? 500) < 300) return response;
    const answer = (await json(response).catch(() => undefined)) as { error?: unknown } | undefined;
    throw EbbtideError.from(answer?.error, {
      code: 'unavailable',
      message: `${url} answered ${response.statusCode}.`,
    });
  }

  private unreachable(cause: unknown): EbbtideError {
    const message = `Can't reach the gateway at ${this.options.url}: ${messageOf(cause)}.`;
    return new EbbtideError('unavailable', message, { cause });
  }
}

function sharedPathOf(address: string): string {
  if (!parseClusterAddress(address)) throw new EbbtideError('invalid', `name must be ${ADDRESS_HINT}.`);
  return `/v1/clusters/${encodeURIComponent(address)}`;
}

function personSegment(account: string): string {
  if (!isPerson(account)) throw new EbbtideError('invalid', 'account must be a handle or a DID.');
  return encodeURIComponent(account);
}

function pathOf(name: string): string {
  if (parseClusterAddress(name)?.owner)
    throw new EbbtideError('invalid', "Only a cluster's owner can do that, and names it without the @.");
  return `/v1/clusters/${segment('name', name)}`;
}

/** Checked here too, because a name such as `..` would reach another route. */
function segment(field: string, name: string): string {
  if (!NAME_PATTERN.test(name)) throw new EbbtideError('invalid', `${field} must be ${NAME_HINT}.`);
  return name;
}
