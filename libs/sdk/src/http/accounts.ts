import { LOGIN_PORTS } from '../constants';
import {
  ADDRESS_HINT,
  DID_HINT,
  ID_PATTERN,
  isPerson,
  NAME_HINT,
  NAME_PATTERN,
  parseClusterAddress,
} from '../names';
import {
  Is,
  IsFlag,
  IsLike,
  IsName,
  IsNested,
  IsText,
  IsWhole,
  Keeps,
  Optional,
  Unsettable,
} from '../payload';
import { isQuantity, toUnits } from '../quantity';
import {
  MAX_TOKEN_CLUSTERS,
  type AuthorizationState,
  type Quotas,
  type TokenScope,
} from '../resources/account';
import type { Grant } from '../resources/cluster';
import { CLUSTER_RULES } from './cluster-rules';
import { SCALING_RULES } from './scaling';

function IsPerson(): PropertyDecorator {
  return Is(`a handle, such as alice.example.com, or ${DID_HINT}`, isPerson);
}

function IsQuotaBytes(): PropertyDecorator {
  return Is(
    'a number of bytes from 1Mi to 1Pi, such as 2Gi',
    (value) =>
      typeof value === 'string' &&
      isQuantity(value) &&
      toUnits(value) >= 2 ** 20 &&
      toUnits(value) <= 2 ** 50,
  );
}

export class SignInRequest {
  /** A DID or a handle. */
  @IsPerson() account!: string;
  /** An app password of the account. The gateway keeps it, to rent nodes in the account's name. */
  @IsText(256) appPassword!: string;
}

export class LoginRequest {
  /** A DID or a handle. */
  @IsPerson() account!: string;
  /** Where the browser is sent afterwards, at `http://127.0.0.1:<port>/callback`. */
  @Optional()
  @Is(`one of ${LOGIN_PORTS.join(', ')}`, (value) => LOGIN_PORTS.some((port) => port === value))
  port?: number;
  /** Redirect the browser to the console instead of a loopback port, if the installation supports that. */
  @Optional() @IsFlag() console?: boolean;
}

export class LoginCompletion {
  @IsText(8_192) ticket!: string;
  /** The query string of the URL to which the browser was redirected. */
  @IsText(4_096) query!: string;
}

export class OwnClustersScope {
  /** The longest time from a cluster's creation to its deletion. */
  @Keeps(CLUSTER_RULES.ttl) maxTtl!: string;
  /** What the clusters' names must start with. Defaults to the token's name and a hyphen. */
  @Optional()
  @IsLike(/^[a-z0-9][-a-z0-9]{0,61}$/, "the start of a cluster's name, of 1 to 62 characters, such as ci-")
  prefix?: string;
}

/** With `clusters` or `ownClusters`, the token is narrow. With neither, it is admin of every cluster of the account. */
export class TokenRequest {
  @IsName() name!: string;
  /** Defaults to 2160h, which is 90 days. */
  @Optional() @Keeps(CLUSTER_RULES.ttl) ttl?: string;
  /** Limits the token to these clusters, which must exist. It needs `role`. */
  @Optional()
  @Is(
    `a list of 1 to ${MAX_TOKEN_CLUSTERS} names of your own clusters`,
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.length <= MAX_TOKEN_CLUSTERS &&
      value.every((name) => typeof name === 'string' && NAME_PATTERN.test(name)),
  )
  clusters?: string[];
  @Optional() @Keeps(CLUSTER_RULES.role) role?: Grant['role'];
  /** Limits the token to the clusters that it creates itself. */
  @Optional() @IsNested(OwnClustersScope) ownClusters?: OwnClustersScope;
}

export class TokenName {
  /** A token's name or id. */
  @Is(NAME_HINT, (value) => [NAME_PATTERN, ID_PATTERN].some((pattern) => pattern.test(String(value))))
  token!: string;
}

export class ShareRequest {
  /** A DID or a handle. */
  @IsPerson() account!: string;
  @Keeps(CLUSTER_RULES.role) role!: Grant['role'];
}

export class ShareName {
  @IsName() name!: string;
  /** A DID or a handle. */
  @IsPerson() account!: string;
}

export class PersonName {
  /** A DID or a handle. */
  @IsPerson() account!: string;
}

export class ClusterAddress {
  /** `NAME`, or `NAME@OWNER` for a cluster that is shared with the caller. */
  @Is(ADDRESS_HINT, (value) => parseClusterAddress(String(value)) !== undefined) name!: string;
}

export class UsageQuery {
  /** A month such as 2026-01. Defaults to the current month in UTC. */
  @Optional() @IsLike(/^2\d{3}-(0[1-9]|1[0-2])$/, 'a month, such as 2026-01') month?: string;
}

export class QuotasChange {
  @Unsettable() @IsWhole(0, 1_000_000) clusters?: number | null;
  @Unsettable() @IsWhole(0, 1_000_000) awakeClusters?: number | null;
  @Unsettable() @IsWhole(0, 1_000_000) nodes?: number | null;
  @Unsettable() @Keeps(SCALING_RULES.price) pricePerHour?: number | null;
  @Unsettable() @IsQuotaBytes() storage?: string | null;
  @Unsettable() @IsQuotaBytes() volumes?: string | null;
  @Unsettable() @IsWhole(1, 1_000_000) requestsPerSecond?: number | null;
}

/** An operator's changes to an account. Omitted fields are unchanged. */
export class AccountUpdate {
  /** True admits the account and false removes it, whatever the settings say. Null lets the settings decide again. */
  @Unsettable() @IsFlag() admitted?: boolean | null;
  @Optional() @IsFlag() suspended?: boolean;
  @Optional() @IsNested(QuotasChange) quotas?: QuotasChange;
}

export interface SignInReply {
  account: string;
  handle?: string;
  token: string;
  expiresAt: string;
}

export interface LoginReply {
  /** The URL to open in the browser. */
  url: string;
  /** A secret, good for ten minutes, which completes the sign-in together with the browser's answer. */
  ticket: string;
  /** The origin to which the browser is redirected. If absent, the user pastes the URL at which the browser ends up. */
  returnsTo?: string;
}

export interface GatewayCertificateReport {
  /** `Private` if a public host has a private CA, and `Failing` if ACME has not issued or renewed a trusted certificate. */
  state: 'Valid' | 'Private' | 'Failing';
  message: string;
}

/**
 * Why an account is admitted, or is not. `admitted` and `removed` are the operator's decisions about this account. With
 * `none`, nothing admits it. With `unknown`, the vouches have not been read yet.
 */
export type Admission =
  'operator' | 'admitted' | 'listed' | 'open' | 'vouched' | 'unknown' | 'removed' | 'none';

export interface AccountReport {
  account: string;
  handle?: string;
  state: 'active' | 'suspended' | 'deleting';
  operator: boolean;
  /** If false, the account can't sign in, and its tokens are refused. */
  admitted?: boolean;
  admission?: Admission;
  /** Only in the operator's list, for an active, admitted account that has signed in. It can be ten minutes old. */
  association?: AssociationReport['state'] | 'unknown';
  authorization: AuthorizationState;
  /** When the account's PDS is expected to end a valid OAuth authorisation. Signing in again renews it. */
  authorizationExpiresAt?: string;
  /** A message for the account's owner, from five days before `authorizationExpiresAt`. */
  authorizationWarning?: string;
  /** Only in the operator's own report, and only if the gateway uses ACME or could do so. */
  gatewayCertificate?: GatewayCertificateReport;
  /** A quota that is absent is unlimited. */
  quotas: Quotas;
  /** Only for the operator: the quotas that are set for this account alone. */
  quotaOverrides?: Quotas;
  /** Only for the operator: the quotas that apply where there is no override. */
  defaultQuotas?: Quotas;
  /** How much of each quota is taken. Storage and volumes are in bytes. */
  used: {
    clusters: number;
    awakeClusters: number;
    nodes: number;
    pricePerHour: number;
    storage: number;
    volumes?: number;
  };
}

export interface TokenReport {
  id: string;
  /** The name of a named token. A sign-in has none. */
  name?: string;
  /** True for a console link that has not been opened yet. */
  link?: boolean;
  createdAt: string;
  expiresAt: string;
  /** What a narrow token is limited to. */
  scope?: TokenScope;
  /** Whether this is the token that made the request. */
  current: boolean;
}

export interface TokenReply extends TokenReport {
  /** The token itself, which is returned only once. */
  token: string;
}

/** Whether bidders that deal with the operator also deal with the account. */
export interface AssociationReport {
  /** The operator's DID. Absent if the installation has no operator account. */
  operator?: string;
  state: 'associated' | 'needs-alias' | 'needs-endorsement' | 'not-needed';
  /** What the account's DID document must have in `alsoKnownAs`. */
  alias?: string;
  /** With `needs-alias`: the account's PDS, and what its DID document has in `alsoKnownAs` now. */
  identity?: { pds: string; aliases: string[] };
}

/** A short-lived credential for one cluster, issued to the caller. */
export interface CredentialReply {
  server: string;
  /** The gateway's CA certificate as PEM. Absent if the gateway's certificate is publicly trusted. */
  ca?: string;
  /** The owner's DID. */
  owner: string;
  token: string;
  expiresAt: string;
}

export interface UsageFigures {
  nodeHours: number;
  awakeHours: number;
  /** The cost, in the unit of the shapes' prices. */
  cost: number;
  /** The sum of the durable volumes' sizes now. Only the current month's report has it, for clusters that exist. */
  volumeBytes?: number;
  /** The disk space that those volumes use in the installation. */
  volumeUsedBytes?: number;
}

export interface UsageReport {
  month: string;
  clusters: ({ name: string; id: string; deleted: boolean } & UsageFigures)[];
  total: UsageFigures;
}
