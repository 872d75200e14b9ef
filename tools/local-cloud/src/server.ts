import { randomBytes } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { listen } from '@ebbtide/sockets';
import { dropletJson, REGION, SIZES, sizeJson, type Droplet } from './droplets';
import { answerFaults, requestFaults } from './specification';

const MAX_USER_DATA_BYTES = 65_536;
const TAG = /^[\w:-]{1,255}$/;

export interface Call {
  /** Such as `DELETE /v2/droplets/{droplet_id}`. */
  operation: string;
  parameters: Record<string, string>;
  body: unknown;
}

interface Answer {
  status: number;
  body?: object;
  headers?: Record<string, string | number>;
}

/** Replaces a call's answer. Without a status, the connection is cut. */
export interface Fault {
  status?: number;
  message?: string;
  headers?: Answer['headers'];
  /** Whether the call has its effect all the same. */
  takesEffect?: boolean;
}

/** What runs the droplets. */
export interface Hypervisor {
  /** Resolves to the guest's address. */
  boot(droplet: Droplet): Promise<string>;
  end(droplet: Droplet): Promise<void>;
}

/**
 * The five operations of DigitalOcean's API that the bidder uses, on loopback. Every call and every answer is checked
 * against DigitalOcean's OpenAPI specification.
 */
export class LocalDigitalOcean {
  token = `test_${randomBytes(24).toString('hex')}`;
  sizes = SIZES;
  /** Lower it to get several pages from a few items. */
  largestPage = 200;
  /** Added to every answer. */
  headers: Answer['headers'] = {};
  faultFor: (call: Call) => Fault | undefined = () => undefined;
  readonly droplets = new Map<number, Droplet>();
  readonly calls: Call[] = [];
  /** Each departure from the specification, and each failure of the hypervisor. A test expects none. */
  readonly violations: string[] = [];
  private lastId = 1_000;
  private readonly boots = new Map<number, Promise<void>>();
  private readonly server = createServer((request, response) => {
    this.serve(request, response).catch((error: Error) => {
      this.violations.push(error.message);
      response.destroy();
    });
  });

  /** Without a hypervisor, a droplet stays `new` until the test changes it. */
  private constructor(private readonly hypervisor?: Hypervisor) {}

  static async start(hypervisor?: Hypervisor): Promise<LocalDigitalOcean> {
    const cloud = new LocalDigitalOcean(hypervisor);
    await listen(cloud.server, { host: '127.0.0.1', port: 0 });
    return cloud;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Adds a droplet to the account, without booting it. */
  add(fields: Omit<Droplet, 'id'>): Droplet {
    const droplet = { ...fields, id: ++this.lastId };
    this.droplets.set(droplet.id, droplet);
    return droplet;
  }

  async stop(): Promise<void> {
    this.server.close().closeAllConnections();
    await Promise.all([...this.droplets.values()].map((droplet) => this.remove(droplet)));
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = await readCall(request);
    this.calls.push(call);
    const fault = this.faultFor(call);
    const usual = !fault || fault.takesEffect ? await this.check(call, request) : undefined;
    const answer = fault?.status
      ? { ...failure(fault.status, fault.message), headers: fault.headers }
      : usual;
    if (!answer || (fault && !fault.status)) return void response.destroy();
    this.violations.push(...answerFaults(call.operation, answer.status, answer.body));
    response
      .writeHead(answer.status, { 'content-type': 'application/json', ...this.headers, ...answer.headers })
      .end(answer.body && JSON.stringify(answer.body));
  }

  private async check(call: Call, { headers }: IncomingMessage): Promise<Answer> {
    const faults = requestFaults(call.operation, call.parameters, call.body);
    if (call.body !== undefined && headers['content-type'] !== 'application/json')
      faults.push('it is not JSON');
    this.violations.push(...faults.map((fault) => `${call.operation}: ${fault}`));
    if (headers.authorization !== `Bearer ${this.token}`) return failure(401, 'The token is not known.');
    return faults.length > 0 ? failure(422, faults.join('; ')) : this.perform(call);
  }

  private async perform({ operation, parameters, body }: Call): Promise<Answer> {
    if (operation === 'GET /v2/sizes') return this.page('sizes', this.sizes.map(sizeJson), parameters);
    if (operation === 'POST /v2/droplets') return this.create(body as CreateRequest);
    if (operation === 'GET /v2/droplets') {
      const tag = parameters['tag_name'];
      const listed = [...this.droplets.values()].filter(
        ({ tags, unlisted, size }) =>
          !unlisted && !size.gpu_info && (tag === undefined || tags.includes(tag)),
      );
      return this.page('droplets', listed.map(dropletJson), parameters);
    }
    const droplet = this.droplets.get(Number(parameters['droplet_id']));
    if (!droplet) return failure(404, 'There is no such droplet.');
    if (operation.startsWith('GET')) return { status: 200, body: { droplet: dropletJson(droplet) } };
    if (droplet.locked) return failure(422, 'The droplet has an action in progress.');
    await this.remove(droplet);
    return { status: 204 };
  }

  /** These limits are in the specification's prose, and not in its schemas. */
  private create({ name, region, size: slug, tags = [], user_data: userData = '' }: CreateRequest): Answer {
    const size = this.sizes.find((each) => each.slug === slug);
    if (!size || size.available === false || !(size.regions ?? [REGION]).includes(region ?? REGION))
      return failure(422, 'The size is not available in the region.');
    if (Buffer.byteLength(userData) > MAX_USER_DATA_BYTES || !tags.every((tag) => TAG.test(tag))) {
      this.violations.push('The user data is over 64 KiB, or a tag is malformed.');
      return failure(422, 'The user data or a tag is not valid.');
    }
    const droplet = this.add({ name, size, tags, userData, status: 'new' });
    const boot = this.hypervisor?.boot(droplet).then(
      (address) => void Object.assign(droplet, { address, status: 'active' }),
      (error: Error) => void this.violations.push(error.message),
    );
    if (boot) this.boots.set(droplet.id, boot);
    return { status: 202, body: { droplet: dropletJson(droplet), links: { actions: [] } } };
  }

  private async remove(droplet: Droplet): Promise<void> {
    const boot = this.boots.get(droplet.id);
    this.boots.delete(droplet.id);
    await boot?.then(() => this.hypervisor?.end(droplet));
    this.droplets.delete(droplet.id);
  }

  private page(key: string, items: object[], parameters: Call['parameters']): Answer {
    const page = Number(parameters['page'] ?? 1);
    const length = Math.min(Number(parameters['per_page'] ?? 20), this.largestPage);
    const query = new URLSearchParams({ ...parameters, page: String(page + 1) });
    const links =
      page * length < items.length ? { pages: { next: `${this.url}/v2/${key}?${query.toString()}` } } : {};
    const shown = items.slice((page - 1) * length, page * length);
    return { status: 200, body: { [key]: shown, links, meta: { total: items.length } } };
  }
}

interface CreateRequest {
  name: string;
  size: string;
  region?: string;
  tags?: string[];
  user_data?: string;
}

async function readCall(request: IncomingMessage): Promise<Call> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://127.0.0.1');
  const id = /^\/v2\/droplets\/([^/]+)$/.exec(pathname)?.[1];
  const body = await text(request);
  return {
    operation: `${request.method ?? ''} ${id === undefined ? pathname : '/v2/droplets/{droplet_id}'}`,
    parameters: { ...Object.fromEntries(searchParams), ...(id !== undefined && { droplet_id: id }) },
    body: body === '' ? undefined : (JSON.parse(body) as unknown),
  };
}

function failure(status: number, message = 'The call failed.'): Answer {
  return { status, body: { id: `status_${status}`, message } };
}
