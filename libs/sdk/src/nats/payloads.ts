import { AgentLogRequest, Hardware, UnsupportedArchitectureRequest } from '../http/payloads';
import type { NodeLoad } from '../http/tide';
import type { WorkloadList } from '../resources/workloads';
import type { BidderReport, Explanation } from '../http/replies';
import type { UrlReport } from '../http/urls';
import { DID_HINT, DID_PATTERN, ID_PATTERN, MAX_NODES_LIMIT, NAME_PATTERN } from '../names';
import { MAX_NETWORK_RULES_LENGTH } from '../network';
import { Is, IsFlag, IsLike, IsName, IsNested, IsText, IsUid, IsWhole, Optional } from '../payload';
import type { ClusterRef } from '../resources/cluster';
import type { InstanceSnapshot } from '../resources/instance-snapshot';
import type { NodeClaim } from '../resources/node-claim';

export class AboutClusterId {
  @IsLike(ID_PATTERN, "a cluster's id of 20 hexadecimal digits") id!: string;
}

export class ClusterRefPayload extends AboutClusterId implements ClusterRef {
  @IsName() namespace!: string;
  @IsName() name!: string;
}

export class AboutCluster {
  @IsNested(ClusterRefPayload) cluster!: ClusterRefPayload;
}

export const ANY_ZONE = 'any';

function IsNames(what: string): PropertyDecorator {
  return Is(
    `a list of 1 to ${MAX_NODES_LIMIT} ${what}`,
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.length <= MAX_NODES_LIMIT &&
      value.every((name) => typeof name === 'string' && NAME_PATTERN.test(name)),
  );
}

export class ProvisionRequest extends AboutCluster {
  /**
   * The sequence number of the newest NodeClaim that the sender has seen. If the cluster has a newer one, nothing is
   * created, so a repeated command, or one planned from a stale cache, never rents twice.
   */
  @IsWhole(0, Number.MAX_SAFE_INTEGER) after!: number;

  @IsNames('shape names') shapes!: string[];
  /** For each shape, the zone in which to rent it, or `any`. */
  @Optional() @IsNames('zones') zones?: string[];

  @IsText(1_024) reason!: string;

  /** The nodes that the new nodes replace. */
  @Optional() @IsNames('node names') replaces?: string[];
}

export class ProvisionReply {
  outcome!: 'claimed' | 'stale' | 'backing-off' | 'over-quota';
  /** With `over-quota`: which quota would be exceeded. */
  message?: string;
  /** The names of the NodeClaims that were created. */
  claims!: string[];
  /** With `backing-off`: the time from which a provision command is accepted again. */
  retryAt?: string;
}

export class ReleaseRequest {
  @IsUid() claimUid!: string;
  @IsText(1_024) reason!: string;
  /** Evict the node's pods. Without this, a node that is running workloads is kept. */
  @Optional() @IsFlag() evict?: boolean;
  /** With `evict`: evict the pods without first starting replacements for them. */
  @Optional() @IsFlag() atOnce?: boolean;
  /** Release the node even if it is running workloads. */
  @Optional() @IsFlag() force?: boolean;
  /** Stop its pods and start no replacements. The node is kept if one of them would lose work or data. */
  @Optional() @IsFlag() hibernate?: boolean;
}

export class ReleaseReply {
  outcome!: 'draining' | 'ended';
}

export class AdmitRequest {
  @IsUid() claimUid!: string;
  @IsText(8_192) workloadToken!: string;
  @IsLike(/^[0-9a-f]{64}$/, 'a SHA-256 fingerprint in hexadecimal') key!: string;
  @Optional() @IsNested(Hardware) hardware?: Hardware;
}

export class AgentLogCommand extends AgentLogRequest {
  @IsText(8_192) workloadToken!: string;
}

export class AgentLogReply {
  /** False once the node has been Ready: the agent then stops sending. */
  wanted!: boolean;
}

export class UnsupportedArchitectureCommand extends UnsupportedArchitectureRequest {
  @IsText(8_192) workloadToken!: string;
}

export class UnsupportedArchitectureReply {
  /** Why the NodeClaim failed. */
  message!: string;
}

/** A bidder's XRPC call, which the replica that received it forwards to node-market's leader. */
export class PushRequest {
  @IsText(256) procedure!: string;
  @Optional() @IsText(16_384) authorization?: string;
  /** The call's body, as JSON text. */
  @IsText(131_072) body!: string;
}

/** The answer for the bidder. */
export class PushReply {
  status!: number;
  body!: object;
}

export class ZonesReply {
  /** The zones of the bidders that the cluster would ask for bids now, best first. */
  zones!: string[];
}

export class ExplainReply {
  explanation!: Explanation;
}

export class LoadReply {
  nodes!: NodeLoad[];
  workloads?: WorkloadList;
}

export class DemandReply {
  /** Since when no pod of the cluster has needed a node. Absent while one does. */
  idleSince?: string;
}

export class HibernateReply {
  since!: string;
}

export class UrlsReply {
  urls!: UrlReport[];
}

export class AboutAccount {
  @IsLike(DID_PATTERN, DID_HINT) account!: string;
}

export class BiddersReply {
  bidders!: BidderReport[];
}

export class AdmitReply {
  claim!: NodeClaim;
}

export class UserDataRequest {
  @IsUid() claimUid!: string;
  /** The audience for which the guest asks its workload token. */
  @IsText(512) audience!: string;
  /** The NodeClaim's Kubernetes minor version, if it has one. */
  @Optional() @IsLike(/^1\.\d{1,3}$/, 'a Kubernetes minor version, such as 1.34') version?: string;
}

export class UserDataReply {
  /** A `#cloud-config` document. It is published in a market record, so it must hold no secret. */
  userData!: string;
}

export class DrainRequestsReply {
  /** The requests that the API server had not begun to answer when the wait ended. */
  unanswered!: number;
}

export class TunnelListenerReply {
  /** Since when the gateway has been accepting node tunnels without interruption. */
  upSince!: string;
  /** The current time on the gateway's clock. */
  now?: string;
}

export class NetworkRulesRequest extends AboutCluster {
  @IsUid() claimUid!: string;
  /** The node's compiled NetworkPolicy rules, which the gateway passes on unread. */
  @IsText(MAX_NETWORK_RULES_LENGTH) update!: string;
}

export class NetworkRulesReply {
  /** The node agent's reply, unchanged. Absent if the agent does not accept NetworkPolicy rules. */
  answer?: string;
}

export class SnapshotReply {
  snapshot!: InstanceSnapshot;
}

export class ClusterEvent extends AboutCluster {
  @IsText(32) phase!: string;
}

export class ClaimEvent extends ClusterEvent {
  @IsName() claim!: string;
}
