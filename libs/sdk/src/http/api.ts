import { EbbtideError, messageOf } from '../errors';
import { matchesSelector, parseSelector } from '../labels';
import { ADDRESS_HINT, isPerson, NAME_HINT, NAME_PATTERN, parseClusterAddress } from '../names';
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
import type {
  AccountReport,
  AccountUpdate,
  AssociationReport,
  CredentialReply,
  LoginCompletion,
  LoginReply,
  LoginRequest,
  ShareRequest,
  SignInReply,
  SignInRequest,
  TokenReply,
  TokenReport,
  TokenRequest,
  UsageReport,
} from './accounts';
import type { ApplyRequest, ApplyResult, DeletionQuery } from './apply';
import type {
  BackupRequest,
  BackupScheduleReport,
  RestoredVolume,
  RestoreVolumeRequest,
  StoredBackup,
} from './backups';
import {
  BLOB_TYPE,
  type ClusterImages,
  type ImageChange,
  type ImageLoad,
  type ImageSource,
  type LoadedImages,
} from './images';
import { jsonLines, textOf } from './lines';
import type { KeptLog, KeptLogsQuery } from './logs';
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
  EtcdReport,
  VersionReport,
  ClusterChange,
  ClusterDefaults,
  Explanation,
  GrantReport,
  JoinReply,
  KubeconfigReply,
} from './replies';
import type { AccountChange, Estimate, PlanRequest, Tide } from './tide';
import type { UrlReport } from './urls';
import type { VolumeReport } from './volumes';
import type { VouchReport } from './vouches';

export interface Exchange {
  method: string;
  path: string;
  /** JSON, or the bytes of a backup. */
  body?: string | AsyncIterable<Uint8Array>;
  /** The type of a body of bytes that is not a backup. */
  contentType?: string;
  signal?: AbortSignal;
  silenceLimitMs: number;
  onWait?: TransferOptions['onWait'];
}

export interface TransferOptions {
  signal?: AbortSignal;
  /** Called every few seconds while the account's other backup or restore goes first, with a description of that one. */
  onWait?: (other: string) => void;
}

const SILENCE_LIMIT_MS = 45_000;
/** The response to a backup or a restore starts only after the backup has been made or loaded. */
const TRANSFER = { silenceLimitMs: 600_000 };

/** The gateway's HTTP API, independent of the transport. Every failure is an `EbbtideError`. */
export abstract class GatewayApi {
  constructor(readonly url: string) {}

  protected abstract send(exchange: Exchange): Promise<{ status: number; body: AsyncIterable<Uint8Array> }>;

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

  /** Starts deleting the account. The deletion is complete when the gateway rejects the token. */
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
    return this.call('DELETE', `/v1/account/tokens/${segment('name or id of the token', nameOrId)}`);
  }

  /** Only the operator may call this. */
  listAccounts(): Promise<AccountReport[]> {
    return this.call('GET', '/v1/accounts');
  }

  /** Only the operator may call this. */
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

  /** Creates or changes clusters so that they match the declarations. All are checked before any is written. */
  applyClusters(body: ApplyRequest): Promise<ApplyResult[]> {
    return this.call('POST', '/v1/apply', body);
  }

  /** `selector` is a label selector. The client applies it, because an older gateway would ignore it and list all. */
  async listClusters({ selector }: { selector?: string } = {}): Promise<Cluster[]> {
    const requirements = selector === undefined ? [] : parseSelector(selector);
    const clusters = await this.call<Cluster[]>('GET', '/v1/clusters');
    return clusters.filter((cluster) => matchesSelector(cluster, requirements));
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

  /** Starts a hibernation. It is over when `status.reason` is `asleep`. */
  async sleepCluster(name: string): Promise<Cluster> {
    return this.call('POST', `${pathOf(name)}/sleep`);
  }

  /** The addresses of the cluster's Ingresses and load balancers. It does not wake the cluster. */
  async listUrls(address: string): Promise<UrlReport[]> {
    return this.call('GET', `${sharedPathOf(address)}/urls`);
  }

  async explain(address: string): Promise<Explanation> {
    return this.call('GET', `${sharedPathOf(address)}/explain`);
  }

  /** Starts the deletion. `watchCluster` tells when it is over. */
  async deleteCluster(name: string, { id }: DeletionQuery = {}): Promise<Cluster> {
    return this.call('DELETE', `${pathOf(name)}${id === undefined ? '' : `?id=${encodeURIComponent(id)}`}`);
  }

  async kubeconfig(name: string, grant?: GrantRequest): Promise<string> {
    return (await this.call<KubeconfigReply>('POST', `${pathOf(name)}/kubeconfig`, grant)).kubeconfig;
  }

  async listGrants(name: string): Promise<GrantReport[]> {
    return this.call('GET', `${pathOf(name)}/grants`);
  }

  async revokeGrant(name: string, grant: string): Promise<GrantReport> {
    return this.call('DELETE', `${pathOf(name)}/grants/${segment('name of the grant', grant)}`);
  }

  /** The newest events of the cluster's audit log, oldest first. */
  async auditLog(name: string, tail?: number): Promise<object[]> {
    const path = `${pathOf(name)}/audit${tail === undefined ? '' : `?tail=${tail}`}`;
    const events: object[] = [];
    for await (const event of this.read(jsonLines<object>(await this.open('GET', path)))) events.push(event);
    return events;
  }

  /** The runs of containers whose output is kept, oldest pod first. It does not wake the cluster. */
  async listLogs(address: string, query: KeptLogsQuery = {}): Promise<KeptLog[]> {
    const given = Object.entries<string | undefined>({ ...query }).filter(([, value]) => value !== undefined);
    return this.call(
      'GET',
      `${sharedPathOf(address)}/logs?${new URLSearchParams(given as [string, string][]).toString()}`,
    );
  }

  /** The kept output of one run, as the container printed it. */
  async *readLog(address: string, id: string): AsyncGenerator<Uint8Array> {
    yield* this.read(await this.open('GET', `${sharedPathOf(address)}/logs/${segment('id of the log', id)}`));
  }

  async listNodes(address: string): Promise<NodeClaim[]> {
    return this.call('GET', `${sharedPathOf(address)}/nodes`);
  }

  /** The cluster's PersistentVolumeClaims, and its durable volumes that have none. It does not wake the cluster. */
  async listVolumes(address: string): Promise<VolumeReport[]> {
    return this.call('GET', `${sharedPathOf(address)}/volumes`);
  }

  /** The images that have been loaded into the cluster. Like loading and deleting, it does not wake the cluster. */
  async listImages(address: string): Promise<ClusterImages> {
    return this.call('GET', `${sharedPathOf(address)}/images`);
  }

  /** Sends the blobs that the cluster lacks, and then gives the source's names to its images. */
  async loadImages(name: string, source: ImageSource, signal?: AbortSignal): Promise<LoadedImages> {
    const { images, blobs } = source;
    const loads = `${pathOf(name)}/image-loads`;
    const { id, missing } = await this.call<ImageLoad>('POST', loads, { images, blobs }, { signal });
    const sent = blobs.filter(({ digest }) => missing.includes(digest));
    for (const { digest } of sent) {
      // The gateway can reject a blob before its upload ends, and the upload must then be aborted.
      const refused = new AbortController();
      const either = signal ? AbortSignal.any([signal, refused.signal]) : refused.signal;
      const options = { ...TRANSFER, signal: either, contentType: BLOB_TYPE };
      await this.call('PUT', `${loads}/${id}/blobs/${digest}`, source.read(digest), options).catch(
        (error: unknown) => {
          refused.abort();
          throw error;
        },
      );
    }
    return {
      ...(await this.call<ImageChange>('POST', `${loads}/${id}/finish`, undefined, { signal })),
      sent,
    };
  }

  async deleteImage(name: string, image: string): Promise<ImageChange> {
    return this.call('POST', `${pathOf(name)}/images/delete`, { image });
  }

  async listBackups(name: string): Promise<StoredBackup[]> {
    return this.call('GET', `${pathOf(name)}/backups`);
  }

  /** Brings the next stored backup forward. It has been taken once `listBackups` has one that is newer than the request. */
  async requestBackup(name: string): Promise<Cluster> {
    return this.call('POST', `${pathOf(name)}/backups`);
  }

  async getBackupSchedule(name: string): Promise<BackupScheduleReport> {
    return this.call('GET', `${pathOf(name)}/backups/schedule`);
  }

  /** The bytes of a backup file, which is encrypted for the request's recipient. */
  async *backUp(
    name: string,
    body: BackupRequest,
    signal?: AbortSignal,
    onWait?: TransferOptions['onWait'],
  ): AsyncGenerator<Uint8Array> {
    yield* this.read(
      await this.open('POST', `${pathOf(name)}/backup`, body, { ...TRANSFER, signal, onWait }),
    );
  }

  /** Makes a new cluster from a backup that has been decrypted. */
  async restore(
    name: string,
    archive: AsyncIterable<Uint8Array>,
    { signal, onWait }: TransferOptions = {},
  ): Promise<Cluster> {
    const path = `${pathOf(name)}/restore`;
    // The gateway can reject the restore before the upload ends, and the upload must then be aborted.
    const over = new AbortController();
    const either = signal ? AbortSignal.any([signal, over.signal]) : over.signal;
    const options = { ...TRANSFER, signal: either, onWait };
    return this.call<Cluster>('POST', path, archive, options).finally(() => over.abort());
  }

  /** Replaces one volume's data with what a stored backup has of it. It is refused while the volume is attached. */
  async restoreVolume(
    name: string,
    body: RestoreVolumeRequest,
    { signal, onWait }: TransferOptions = {},
  ): Promise<RestoredVolume> {
    return this.call('POST', `${pathOf(name)}/restore-volume`, body, { ...TRANSFER, signal, onWait });
  }

  /** The newest version at each path, including deleted secrets. */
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

  /** The operator's limits for a cluster that does not set its own. */
  getDefaults(): Promise<ClusterDefaults> {
    return this.call('GET', '/v1/defaults');
  }

  /** The Kubernetes minor versions that the installation knows, oldest first. */
  listVersions(): Promise<VersionReport[]> {
    return this.call('GET', '/v1/versions');
  }

  /** Only the operator may call this. */
  listEtcdVersions(): Promise<EtcdReport[]> {
    return this.call('GET', '/v1/versions/etcd');
  }

  listBidders(): Promise<BidderReport[]> {
    return this.call('GET', '/v1/bidders');
  }

  /** Writes the account's public vouch for a bidder. `force` also replaces a denouncement. */
  async trustBidder(bidder: string, { force = false } = {}): Promise<VouchReport> {
    return this.call('PUT', `/v1/bidders/${personSegment(bidder)}/vouch?force=${force}`);
  }

  /** Removes the account's vouch for a bidder. `force` also removes a record that is not a plain vouch. */
  async untrustBidder(bidder: string, { force = false } = {}): Promise<VouchReport> {
    return this.call('DELETE', `/v1/bidders/${personSegment(bidder)}/vouch?force=${force}`);
  }

  /** Yields the cluster and its NodeClaims as they are now, and then each change, until the cluster is deleted. */
  async *watchCluster(name: string, signal?: AbortSignal): AsyncGenerator<ClusterChange> {
    for await (const change of this.events<ClusterChange>(`${pathOf(name)}/events`, signal)) {
      yield change;
      if (change.type === 'deleted') return;
    }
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

  /** An address that opens the console, signed in. It works once, within twelve hours. */
  createLink(): Promise<{ url: string }> {
    return this.call('POST', '/v1/sessions/links');
  }

  /** Exchanges the client's token, which must come from a console link, for a sign-in. The link's token is revoked. */
  renewSession(): Promise<SignInReply> {
    return this.call('POST', '/v1/sessions/renewal');
  }

  /** The history of the cluster's demand, nodes and cost. It does not wake the cluster. */
  async getTide(address: string): Promise<Tide> {
    return this.call('GET', `${sharedPathOf(address)}/tide`);
  }

  /** The nodes that these manifests would need in an empty cluster of this installation. */
  plan(body: PlanRequest): Promise<Estimate> {
    return this.call('POST', '/v1/plans', body);
  }

  /** Only the operator may call this. */
  listFailingClusters(): Promise<Cluster[]> {
    return this.call('GET', '/v1/failing-clusters');
  }

  /** All the account's clusters, shared ones too, and then each change. It ends only by an error. */
  async *watchAccount(signal?: AbortSignal): AsyncGenerator<AccountChange> {
    yield* this.events<AccountChange>('/v1/events', signal);
  }

  /** Follows an event stream, and throws if the gateway closes it. */
  private async *events<T>(path: string, signal?: AbortSignal): AsyncGenerator<T> {
    yield* this.read(jsonLines<T>(await this.open('GET', path, undefined, { signal })));
    throw this.unreachable('it closed the event stream');
  }

  /** Passes a response's body on, and turns a failure to read it into an `unavailable` error. */
  private async *read<T>(body: AsyncIterable<T>): AsyncGenerator<T> {
    try {
      yield* body;
    } catch (cause) {
      throw this.unreachable(cause);
    }
  }

  private async call<T>(...request: Parameters<GatewayApi['open']>): Promise<T> {
    return jsonOf<T>(await this.open(...request)).catch((cause: unknown) =>
      Promise.reject(this.unreachable(cause)),
    );
  }

  private async open(
    method: string,
    path: string,
    content?: object,
    options?: TransferOptions & { silenceLimitMs?: number; contentType?: string },
  ): Promise<AsyncIterable<Uint8Array>> {
    const sent =
      content &&
      (Symbol.asyncIterator in content ? (content as AsyncIterable<Uint8Array>) : JSON.stringify(content));
    const exchange = { method, path, body: sent, silenceLimitMs: SILENCE_LIMIT_MS, ...options };
    const { status, body } = await this.send(exchange).catch((cause: unknown) =>
      Promise.reject(this.unreachable(cause)),
    );
    if (status < 300) return body;
    const answer = await jsonOf<{ error?: unknown } | null>(body).catch(() => undefined);
    throw EbbtideError.from(answer?.error, {
      code: 'unavailable',
      message: `${this.url} answered ${status}.`,
    });
  }

  private unreachable(cause: unknown): EbbtideError {
    return new EbbtideError('unavailable', `Can't reach the gateway at ${this.url}: ${messageOf(cause)}.`, {
      cause,
    });
  }
}

async function jsonOf<T>(body: AsyncIterable<Uint8Array>): Promise<T> {
  let text = '';
  for await (const piece of textOf(body)) text += piece;
  return JSON.parse(text) as T;
}

function sharedPathOf(address: string): string {
  if (!parseClusterAddress(address))
    throw new EbbtideError('invalid', `The cluster name must be ${ADDRESS_HINT}.`);
  return `/v1/clusters/${encodeURIComponent(address)}`;
}

function personSegment(account: string): string {
  if (!isPerson(account)) throw new EbbtideError('invalid', 'The account must be a handle or a DID.');
  return encodeURIComponent(account);
}

function pathOf(name: string): string {
  if (parseClusterAddress(name)?.owner)
    throw new EbbtideError('invalid', "Only a cluster's owner can do that, using its name without @OWNER.");
  return `/v1/clusters/${segment('cluster name', name)}`;
}

/** The client validates names as well, because a name such as `..` would reach a different route. */
function segment(what: string, name: string): string {
  if (!NAME_PATTERN.test(name)) throw new EbbtideError('invalid', `The ${what} must be ${NAME_HINT}.`);
  return name;
}
