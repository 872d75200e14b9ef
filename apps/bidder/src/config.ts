import { readFileSync } from 'node:fs';
import { isCidr } from '@ebbtide/guarded-http';
import { parseAs, parseSize } from '@ebbtide/market';
import { parse } from 'yaml';
import * as z from 'zod';

const did = z.string().regex(/^did:(plc|web):/, 'must be a did:plc or did:web');
const path = z.string().startsWith('/', 'must be an absolute path');
const size = z.string().refine((text) => parseSize(text) !== undefined, 'must be a size such as 4G or 1536M');
const host = z.int().min(2).max(254);

const schema = z.strictObject({
  account: z.strictObject({ did, appPassword: z.string().min(1) }),
  /** The only accounts that are served: a sandbox is no wall against a stranger. */
  serves: z.array(did).min(1).max(10_000),
  url: z.url({ protocol: /^https?$/ }),
  listen: z.strictObject({ host: z.string(), port: z.int().min(1).max(65_535) }),
  plcUrl: z.url({ protocol: /^https?$/ }),
  allowedRanges: z.array(z.string().refine(isCidr, 'must be an address range')).default([]),
  stateDir: path,
  largestGuest: z.strictObject({ cpus: z.int().min(1), mem: size, disk: size }),
  sandbox: z.strictObject({
    bridge: z.string().regex(/^[a-z0-9-]{1,15}$/),
    /** The bridge's own address. Guests ask for their tokens there, on the port of `listen`. */
    hostAddress: z.ipv4(),
    /** The last parts of the addresses that guests get, in the bridge's /24. This is also the capacity. */
    guestHosts: z.strictObject({ first: host, last: host }),
    egress: z.boolean(),
    cacheDir: path.optional(),
  }),
});

export type Config = z.infer<typeof schema>;

export function loadConfig(file: string): Config {
  // A pretty error would quote the line, which may hold the password.
  return parseAs(schema, parse(readFileSync(file, 'utf8'), { prettyErrors: false }), file);
}
