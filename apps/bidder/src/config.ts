import { isIP } from 'node:net';
import { isCidr } from '@ebbtide/guarded-http';
import { formatSize, parseSize } from '@ebbtide/market';
import { parseDestination } from '@ebbtide/qemu';
import { isStreamUrl, STREAM_URL_HINT } from '@ebbtide/repo-stream';
import parseDuration from 'parse-duration';
import * as z from 'zod';
import { measureMachine } from './machine';

export const SMALLEST_MIB = 64;
export const DRIVERS = ['sandbox', 'qemu', 'digitalocean'] as const;
export const DEFAULTS = {
  /** A sandbox gives its tenant root on the machine, so it is never the default. */
  driver: 'qemu',
  guests: 8,
  lifetime: '24h',
  plcUrl: 'https://plc.directory',
  stateDir: '/var/lib/ebb-bidder',
  portBehindProxy: 8_470,
} as const;
/** In a cloud, the sizes and the ceiling on price limit a guest, and this machine does not. */
const LARGEST_IN_CLOUD = { cpus: 64, mem: '512G', disk: '8T' };

// No message quotes a value: a password may have been put in the wrong place.
const text = (hint: string, holds: (value: string) => boolean): z.ZodString =>
  z
    .string(`must be ${hint}`)
    .refine((value) => value.length <= 1_024 && !/\p{Cc}/u.test(value) && holds(value), `must be ${hint}`);
const whole = (min: number, max: number): z.ZodType<number> => {
  const hint = `must be a whole number from ${min} to ${max}`;
  return z.preprocess(
    (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
    z.number(hint).refine((value) => Number.isInteger(value) && value >= min && value <= max, hint),
  );
};
/** In YAML, a section whose lines are all left out is null. */
const section = <S extends z.ZodRawShape>(fields: S): z.ZodType<z.infer<z.ZodObject<S>>> =>
  z.preprocess(
    (value) => value ?? {},
    z.strictObject(fields, `must be a map of ${Object.keys(fields).join(', ')}`),
  );

const did = text('a did:plc or did:web, not a handle', (value) =>
  /^did:(plc:[a-z2-7]{24}|web:[a-z0-9.-]+(%3A\d+)?)$/.test(value),
);
const path = text('an absolute path', (value) => value.startsWith('/'));
const size = text(
  `a whole size of at least ${SMALLEST_MIB}M, such as 4G or 1536M`,
  (value) => Number(parseSize(value)) >= SMALLEST_MIB,
);
const origin = text('an http or https URL with no path, query or password', (value) => {
  const url = URL.parse(value);
  return /^https?:\/\//i.test(value) && url?.href === `${url?.origin ?? ''}/` && url.port !== '0';
}).transform((value) => new URL(value).origin);
const duration = (longest: string, examples: string): z.ZodString =>
  text(`a duration from 1s to ${longest}, such as ${examples}`, (value) => {
    // The library alone would also accept a bare number, and ignore words that it does not know.
    const ms = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(value) ? Number(parseDuration(value)) : 0;
    return ms >= 1_000 && ms <= Number(parseDuration(longest));
  });
const cpus = whole(1, 4_096);
const list = (hint: string, holds: (value: string) => boolean): z.ZodDefault<z.ZodArray<z.ZodString>> =>
  z.array(text(hint, holds), 'must be a list of at most 1000 entries').max(1_000).default([]);

/** The settings that the sections of both local drivers have. */
const guestFields = {
  bridge: text('a name of up to 15 letters, digits and hyphens', (value) =>
    /^[a-z0-9][a-z0-9-]{0,14}$/i.test(value),
  ).optional(),
  /** The bridge's own address, in a /24. */
  hostAddress: text(
    'an IPv4 address that ends in 1 to 254',
    (value) => isIP(value) === 4 && !/\.(0|255)$/.test(value),
  ).optional(),
  /** The range of the last octet of the guests' addresses in that /24. */
  guestHosts: section({ first: whole(2, 254), last: whole(2, 254) })
    .refine(({ first, last }) => first <= last, 'must not have first above last')
    .optional(),
  egress: z.boolean('must be true or false').default(true),
  cacheDir: path.optional(),
};
const hasHostAddress = ({ bridge, hostAddress }: { bridge?: string; hostAddress?: string }): boolean =>
  !bridge || hostAddress !== undefined;
const NEEDS_HOST_ADDRESS = { path: ['hostAddress'], error: 'is needed with a named bridge' };

const PRICE_HINT = 'must be a number of US dollars above 0 and at most 10000, such as 0.25';
/** YAML reads an id as a number. */
const idOr = (schema: z.ZodString): z.ZodType<string> =>
  z.preprocess((value) => (Number.isSafeInteger(value) ? String(value) : value), schema);
const digitalocean = section({
  tokenFile: path.optional(),
  region: text("a region's slug, such as fra1", (value) => /^[a-z]{3}\d{1,2}$/.test(value)),
  maxDroplets: whole(1, 253),
  maxPricePerHour: z.preprocess(
    (value) => (typeof value === 'string' && /^\d*\.?\d+$/.test(value) ? Number(value) : value),
    z.number(PRICE_HINT).refine((value) => value > 0 && value <= 10_000, PRICE_HINT),
  ),
  image: text("an image's slug, such as ubuntu-24-04-x64", (value) =>
    /^[a-z][a-z0-9.-]{0,63}$/.test(value),
  ).default('ubuntu-24-04-x64'),
  sshKeys: z
    .array(
      idOr(
        text("an SSH key's id or fingerprint", (value) =>
          /^(\d{1,15}|([0-9a-f]{2}:){15}[0-9a-f]{2})$/.test(value),
        ),
      ),
      'must be a list of at most 20 keys',
    )
    .max(20)
    .default([]),
  vpcUuid: text("a VPC's UUID", (value) => z.guid().safeParse(value).success).optional(),
  bootTimeout: duration('10m', '90s or 5m').default('5m'),
  apiUrl: origin
    .refine(
      (value) => /^(https:|http:\/\/127(\.\d+){3}(:\d+)?$)/.test(value),
      'must be https, or on 127.0.0.1, since the API token is sent to it',
    )
    .default('https://api.digitalocean.com'),
});

/** The settings as a provider gives them, in a file or by flags. */
export const settingsSchema = section({
  account: section({
    did,
    appPassword: text(
      'one line of text, in quotes if it looks like a number',
      (value) => value !== '',
    ).optional(),
    appPasswordFile: path.optional(),
  }),
  /**
   * Accounts whose agents may rent, though they themselves may not. Listing an installation's operator admits its
   * tenants.
   */
  servesAgentsOf: z.array(did, 'must be a list of at most 100 DIDs').max(100).optional(),
  serves: z.array(did, 'must be a list of 1 to 10000 DIDs').min(1).max(10_000),
  /** Without it, the bidder takes no calls, and follows the repositories of the accounts that it serves. */
  url: origin.optional(),
  /** Without `url`: one stream to follow, in place of the stream of each account's PDS. */
  stream: text(STREAM_URL_HINT, isStreamUrl).optional(),
  listen: section({
    host: text(
      'an IP address or a host name',
      (value) => isIP(value) !== 0 || /^[a-z0-9.-]+$/i.test(value),
    ).optional(),
    port: whole(1, 65_535).optional(),
  }).optional(),
  plcUrl: origin.default(DEFAULTS.plcUrl),
  allowedRanges: z
    .array(text('an address range such as 192.168.1.0/24', isCidr), 'must be a list of address ranges')
    .default([]),
  stateDir: path.default(DEFAULTS.stateDir),
  lifetime: duration('8760h', '90m, 1h30m or 7d').default(DEFAULTS.lifetime),
  capacity: section({
    guests: whole(1, 253).optional(),
    cpus: cpus.optional(),
    mem: size.optional(),
  }).optional(),
  largestGuest: section({ cpus: cpus.optional(), mem: size.optional(), disk: size.optional() }).optional(),
  driver: z.enum(DRIVERS, 'must be sandbox, qemu or digitalocean').default(DEFAULTS.driver),
  sandbox: section(guestFields).refine(hasHostAddress, NEEDS_HOST_ADDRESS).prefault({}),
  qemu: section({
    ...guestFields,
    image: path.optional(),
    accelerator: z.enum(['auto', 'kvm', 'tcg'], 'must be auto, kvm or tcg').default('auto'),
    reachable: list(
      'an IPv4 address or range, with or without ports, such as 192.168.1.5:443 or 10.0.0.0/24:8000-8100',
      (value) => parseDestination(value) !== undefined,
    ),
    blocked: list(
      'an IPv4 address or range, with no port',
      (value) => parseDestination(value)?.range === value,
    ),
    nameservers: list('an IPv4 address', (value) => isIP(value) === 4),
  })
    .refine(hasHostAddress, NEEDS_HOST_ADDRESS)
    .prefault({}),
  digitalocean: digitalocean.nullish(),
})
  .refine(({ url, stream }) => !url || !stream, {
    path: ['stream'],
    error: 'is only for a bidder that has no url',
  })
  .refine(({ url, listen }) => url !== undefined || !listen?.host, {
    path: ['listen', 'host'],
    error: 'is only for a bidder that has a url',
  });

type Settings = z.infer<typeof settingsSchema>;

export type GuestSettings = Settings['sandbox'] & { guestHosts: { first: number; last: number } };
export type QemuSettings = Settings['qemu'] & GuestSettings;

export type DigitalOceanSettings = Omit<z.infer<typeof digitalocean>, 'tokenFile' | 'bootTimeout'> & {
  bootTimeoutMs: number;
  readToken: () => string;
};

/** The settings with every default filled in. */
export type Config = LocalConfig | CloudConfig;
export type LocalConfig = CommonConfig &
  ({ driver: 'sandbox'; sandbox: GuestSettings } | { driver: 'qemu'; qemu: QemuSettings });
export type CloudConfig = CommonConfig & { driver: 'digitalocean'; digitalocean: DigitalOceanSettings };

interface CommonConfig extends Pick<
  Settings,
  'serves' | 'servesAgentsOf' | 'url' | 'stream' | 'plcUrl' | 'allowedRanges' | 'stateDir'
> {
  account: { did: string; appPassword: string };
  /** Without `url`, only the port is used, for the guests' tokens on their bridge. */
  listen: { host: string; port: number };
  lifetimeMs: number;
  capacity: { guests: number; cpus?: number; mem?: string };
  largestGuest: { cpus: number; mem: string; disk: string };
}

/** Whether the guests run on this machine. */
export function isLocal(config: Config): config is LocalConfig {
  return config.driver !== 'digitalocean';
}

export function guestSettingsOf(config: LocalConfig): GuestSettings {
  return config.driver === 'qemu' ? config.qemu : config.sandbox;
}

export function completeConfig(
  { lifetime, driver, sandbox, qemu, digitalocean, ...settings }: Settings,
  appPassword: string,
  readToken?: () => string,
): Config {
  const { account, url, listen, stateDir, capacity, largestGuest } = settings;
  const largest = { ...(digitalocean ? LARGEST_IN_CLOUD : largestOnMachine(stateDir)), ...largestGuest };
  // A guest that is larger than the total capacity would never fit, so it is not offered.
  largest.cpus = Math.min(largest.cpus, capacity?.cpus ?? Infinity);
  if (capacity?.mem && Number(parseSize(capacity.mem)) < Number(parseSize(largest.mem)))
    largest.mem = capacity.mem;
  const common = {
    ...settings,
    account: { did: account.did, appPassword },
    listen: { ...listenerFor(url), ...listen },
    lifetimeMs: Number(parseDuration(lifetime)),
    largestGuest: largest,
  };
  if (driver === 'digitalocean') {
    if (!digitalocean || !readToken)
      throw new Error('The digitalocean driver needs its settings and a token.');
    const { bootTimeout, ...cloud } = digitalocean;
    return {
      ...common,
      capacity: { guests: cloud.maxDroplets, ...capacity },
      driver,
      digitalocean: { ...cloud, bootTimeoutMs: Number(parseDuration(bootTimeout)), readToken },
    };
  }
  const hosts = { sandbox, qemu }[driver].guestHosts;
  const guestHosts = hosts ?? { first: 2, last: 254 };
  return {
    ...common,
    capacity: { guests: hosts ? hosts.last - hosts.first + 1 : DEFAULTS.guests, ...capacity },
    ...(driver === 'qemu'
      ? { driver, qemu: { ...qemu, guestHosts } }
      : { driver, sandbox: { ...sandbox, guestHosts } }),
  };
}

function largestOnMachine(stateDir: string): Config['largestGuest'] {
  const { cpus, memoryBytes, diskBytes } = measureMachine(stateDir);
  // The host keeps a quarter of its memory. Whether a disk fits is decided at each bid, from the space that is free.
  return { cpus, mem: formatSize(memoryBytes * 0.75), disk: formatSize(diskBytes) };
}

/** The bidder does not serve TLS, so an https URL implies a reverse proxy on this machine. */
function listenerFor(url: string | undefined): Config['listen'] {
  if (!url || url.startsWith('https:')) return { host: '127.0.0.1', port: DEFAULTS.portBehindProxy };
  const { hostname, port } = new URL(url);
  const name = hostname.replace(/^\[|\]$/g, '');
  const isLoopback = /^(localhost|127(\.\d+){3}|::1)$/.test(name);
  const everywhere = isIP(name) === 6 ? '::' : '0.0.0.0';
  return { host: isLoopback ? name : everywhere, port: Number(port || 80) };
}
