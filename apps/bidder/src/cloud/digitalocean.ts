import { createHash } from 'node:crypto';
import type { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import * as z from 'zod';
import type { DigitalOceanSettings } from '../config';
import { CloudError, type Cloud, type Machine, type Size } from './cloud';

const PER_PAGE = 200;
const MAX_PAGES = 50;
const HTTP_LIMITS = { timeoutMs: 30_000, maxBytes: 8 * 2 ** 20 };
/** DigitalOcean counts a call for an hour, so no pause needs to be longer. */
const PAUSE_MS = { least: 1_000, unstated: 60_000, most: 3_600_000 };
const CONTRACT_TAG = 'ebb-contract:';
/** With these codes, no connection was made. */
const UNSENT = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

const price = z.number().nonnegative();
const droplet = z.object({
  id: z.int(),
  status: z.string(),
  locked: z.boolean(),
  tags: z.array(z.string()),
  size: z.object({ price_hourly: price }),
  networks: z.object({ v4: z.array(z.object({ ip_address: z.ipv4(), type: z.string() })).default([]) }),
});
const size = z.object({
  slug: z.string(),
  vcpus: z.int(),
  memory: z.int(),
  disk: z.int(),
  price_hourly: price,
  available: z.boolean(),
  regions: z.array(z.string()),
  gpu_info: z.unknown().optional(),
});
const paged = z.object({
  links: z.object({ pages: z.object({ next: z.string().optional() }).optional() }).optional(),
});
const oneDroplet = z.object({ droplet });

/** DigitalOcean's droplets, through version 2 of its API. */
export class DigitalOcean implements Cloud {
  readonly maxUserDataBytes = 65_536;
  /** Marks this bidder's droplets. It comes from the DID, so it finds them even if the state folder is lost. */
  private readonly ownerTag: string;
  private readonly http: GuardedHttp;
  private pausedUntil = 0;

  constructor(
    private readonly settings: DigitalOceanSettings,
    bidder: string,
    allowedRanges: string[],
    private readonly clock: Clock,
  ) {
    this.ownerTag = `ebb-bidder:${createHash('sha256').update(bidder).digest('hex').slice(0, 24)}`;
    this.http = new GuardedHttp(allowedRanges, HTTP_LIMITS);
  }

  async sizes(): Promise<Size[]> {
    const { region } = this.settings;
    const pages = await this.pages('/v2/sizes?', paged.extend({ sizes: z.array(size) }));
    const offered = pages
      .flatMap(({ sizes }) => sizes)
      // The list of droplets leaves out those with a GPU, so the sweep would never find one.
      .filter((each) => each.available && each.regions.includes(region) && !each.gpu_info);
    if (offered.length === 0)
      throw new CloudError(
        'refused',
        'DigitalOcean has no size in the region',
        `check that ${region} is one.`,
      );
    return offered.map(({ slug, vcpus, memory, disk, price_hourly }) => ({
      name: slug,
      cpus: vcpus,
      memoryMiB: memory,
      diskMiB: disk * 1_024,
      pricePerHour: price_hourly,
    }));
  }

  async list(): Promise<Machine[]> {
    const path = `/v2/droplets?tag_name=${encodeURIComponent(this.ownerTag)}&`;
    const pages = await this.pages(path, paged.extend({ droplets: z.array(droplet).default([]) }));
    const ours = pages
      .flatMap(({ droplets }) => droplets)
      .filter(({ tags }) => tags.includes(this.ownerTag))
      .map(machineOf)
      .filter(({ contract }) => contract !== '');
    // A droplet is on two pages if they shift between the calls.
    return [...new Map(ours.map((machine) => [machine.id, machine])).values()];
  }

  async get(id: string): Promise<Machine | undefined> {
    const answer = await this.call('GET', `/v2/droplets/${id}`, { mayBeGone: true });
    return answer.isGone ? undefined : machineOf(read(oneDroplet, answer.body).droplet);
  }

  async create(contract: string, size: string, userData: string): Promise<Machine> {
    const { region, image, sshKeys, vpcUuid } = this.settings;
    const body = {
      name: `ebb-${contract}`,
      region,
      size,
      image,
      user_data: userData,
      tags: [this.ownerTag, CONTRACT_TAG + contract],
      ssh_keys: sshKeys.map((key) => (/^\d+$/.test(key) ? Number(key) : key)),
      vpc_uuid: vpcUuid,
      with_droplet_agent: false,
    };
    return machineOf(read(oneDroplet, (await this.call('POST', '/v2/droplets', { body })).body).droplet);
  }

  async delete(id: string): Promise<void> {
    await this.call('DELETE', `/v2/droplets/${id}`, { mayBeGone: true });
  }

  /** The pages are counted here, and their links are not followed, so that the token goes to no other address. */
  private async pages<T extends z.infer<typeof paged>>(path: string, schema: z.ZodType<T>): Promise<T[]> {
    const pages: T[] = [];
    while (pages.length < MAX_PAGES) {
      const { body } = await this.call('GET', `${path}per_page=${PER_PAGE}&page=${pages.length + 1}`);
      const page = read(schema, body);
      pages.push(page);
      if (!page.links?.pages?.next) return pages;
    }
    throw new CloudError('unknown', "DigitalOcean's list does not end", `it has over ${MAX_PAGES} pages.`);
  }

  private async call(
    method: string,
    path: string,
    { body, mayBeGone = false }: { body?: object; mayBeGone?: boolean } = {},
  ): Promise<{ body: unknown; isGone: boolean }> {
    if (this.clock.now() < this.pausedUntil) throw this.rateLimitError();
    const token = this.token();
    const response = await this.http
      .fetch(this.settings.apiUrl + path, {
        method,
        redirect: 'error',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body: body && JSON.stringify(body),
      })
      .catch(({ message, cause }: Error) => {
        const isUnsent = UNSENT.includes((cause as NodeJS.ErrnoException | undefined)?.code ?? '');
        throw new CloudError(isUnsent ? 'deferred' : 'unknown', 'DigitalOcean did not answer', message);
      });
    const { status, headers, ok } = response;
    const answer: unknown = await response.json().catch(() => undefined);
    if (status === 429 || headers.get('ratelimit-remaining') === '0') this.pause(headers);
    if (status === 429) throw this.rateLimitError();
    const said = z.object({ id: z.string(), message: z.string() }).safeParse(answer).data;
    // A 404 that is not DigitalOcean's, such as a proxy's, does not show that a droplet is gone.
    const isGone = mayBeGone && status === 404 && said !== undefined;
    if (ok || isGone) return { body: answer, isGone };
    const reason = said?.message.replaceAll(token, '[token]').slice(0, 300) ?? 'it gave no reason';
    throw errorOf(status, `${method} ${path.replace(/\?.*/, '')}: ${reason}`);
  }

  private token(): string {
    try {
      return this.settings.readToken();
    } catch (error) {
      throw new CloudError('deferred', "the bidder can't read its API token", (error as Error).message);
    }
  }

  private pause(headers: Headers): void {
    const now = this.clock.now();
    const after = Number(headers.get('retry-after')) * 1_000;
    const reset = Number(headers.get('ratelimit-reset')) * 1_000;
    const asked = after || (reset ? reset - now : PAUSE_MS.unstated);
    this.pausedUntil = now + Math.min(Math.max(asked, PAUSE_MS.least), PAUSE_MS.most);
  }

  private rateLimitError(): CloudError {
    const until = new Date(this.pausedUntil).toISOString();
    return new CloudError(
      'deferred',
      "DigitalOcean's rate limit is reached",
      `no call is made until ${until}.`,
    );
  }
}

function errorOf(status: number, detail: string): CloudError {
  if (status === 401) return new CloudError('refused', 'DigitalOcean refused the API token (401)', detail);
  if (status === 403) return new CloudError('refused', 'the API token lacks a permission (403)', detail);
  return status >= 400 && status < 500 && status !== 408
    ? new CloudError('refused', `DigitalOcean refused the request (${status})`, detail)
    : new CloudError('unknown', `DigitalOcean failed (${status})`, detail);
}

function read<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  const path = result.error.issues[0]?.path.join('.') || 'the body';
  throw new CloudError('unknown', "DigitalOcean's answer can't be read", `${path} is not as documented.`);
}

function machineOf({ id, status, locked, tags, size, networks }: z.infer<typeof droplet>): Machine {
  // A droplet that is locked is in the middle of an action, after which it may run again.
  const isOff = status === 'archive' || (status === 'off' && !locked);
  return {
    id: String(id),
    contract: tags.find((tag) => tag.startsWith(CONTRACT_TAG))?.slice(CONTRACT_TAG.length) ?? '',
    state: status === 'active' ? 'running' : isOff ? 'off' : 'starting',
    pricePerHour: size.price_hourly,
    // The address becomes a public record, and no requester needs the public one.
    address: networks.v4.find(({ type }) => type === 'private')?.ip_address,
  };
}
