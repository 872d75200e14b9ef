import { list, optional, preset } from './setting';
import * as is from './values';

const count = is.whole(0, 1_000_000);
const quantity: is.Parser<string> = (text) => (is.bytes('1Mi', '1Pi')(text), text);
const usual = (otherwise: string): string => `none if \`listed\`, else \`${otherwise}\``;

/** Which accounts may sign in. */
export const ALLOWLIST = {
  accounts: list(
    'ACCOUNTS',
    is.did,
    'The DIDs that may sign in regardless of `ADMISSION`, unless the operator has removed them',
  ),
  accountVouchers: optional(
    'ACCOUNT_VOUCHER_DIDS',
    is.listOf(is.did),
    'With `ADMISSION=vouched`, the accounts whose vouches allow another account to sign in',
    '`OPERATOR_DID`',
  ),
  handleResolver: optional(
    'HANDLE_RESOLVER',
    is.origin('https', 'http'),
    "A server that resolves handles, in place of DNS and each handle's own host",
  ),
};

/** The admission policy, and the quotas of an account whose Account resource sets none. */
export const ACCOUNTS = {
  operator: optional(
    'OPERATOR_DID',
    is.did,
    'The account that [manages the others](guides/manage-accounts.md), and endorses them on the market',
  ),
  admission: preset(
    'ADMISSION',
    is.oneOf('listed', 'vouched', 'open'),
    'listed',
    'Who may sign in: only `listed` accounts, also accounts that are `vouched` for, or anyone if `open`',
  ),
  quotaClusters: optional(
    'QUOTA_CLUSTERS',
    count,
    'The most clusters that an account may have: 0 to 1000000',
    usual('10'),
  ),
  quotaAwakeClusters: optional(
    'QUOTA_AWAKE_CLUSTERS',
    count,
    'The most clusters that an account may have awake at once',
    usual('5'),
  ),
  quotaNodes: optional(
    'QUOTA_NODES',
    count,
    'The most nodes that an account may have in all its clusters',
    usual('20'),
  ),
  quotaPricePerHour: optional(
    'QUOTA_PRICE_PER_HOUR',
    is.price,
    "The highest total hourly price of an account's nodes",
  ),
  quotaStorage: optional(
    'QUOTA_STORAGE',
    quantity,
    "The most etcd storage that an account's clusters may use together: `1Mi` to `1Pi`",
    usual('1Gi'),
  ),
  quotaVolumes: optional(
    'QUOTA_VOLUMES',
    quantity,
    "The largest total size of an account's durable volumes: `1Mi` to `1Pi`",
    usual('50Gi'),
  ),
  quotaRequestsPerSecond: optional(
    'QUOTA_REQUESTS_PER_SECOND',
    is.whole(1, 1_000_000),
    'The most requests a second that an account may send to each gateway replica: 1 to 1000000',
    usual('100'),
  ),
};

/** Every service that enforces quotas reads all of these. */
export const ACCOUNT_SETTINGS = Object.keys(ACCOUNTS) as (keyof typeof ACCOUNTS)[];
