import { openAsBlob } from 'node:fs';
import { documentsOf, MANIFEST_TYPE, type Image } from './archive';

export interface RegistryAccess {
  /** `host[:port][/path]`. */
  registry: string;
  plainHttp?: boolean;
  user?: string;
  password?: string;
}

/** Uploads the blobs that the registry lacks, and then the tag. Returns the manifest's digest. */
export async function push(access: RegistryAccess, image: Image): Promise<string> {
  const repository = new Repository(access, image.name);
  const { config, manifest } = documentsOf(image);
  for (const { digest, file } of image.layers) await repository.upload(digest, await openAsBlob(file));
  await repository.upload(config.digest, new Blob([config.text]));
  await repository.call('PUT', `manifests/${image.tag}`, new Blob([manifest.text], { type: MANIFEST_TYPE }));
  return manifest.digest;
}

/** A client for one repository, which uses the OCI distribution protocol. */
class Repository {
  private readonly base: URL;
  private readonly name: string;
  private authorization: string | undefined;

  constructor(
    private readonly access: RegistryAccess,
    image: string,
  ) {
    const [host, ...path] = access.registry.split('/');
    this.name = [...path, image].join('/');
    this.base = new URL(`${access.plainHttp ? 'http' : 'https'}://${host ?? ''}/v2/${this.name}/`);
  }

  async upload(digest: string, content: Blob): Promise<void> {
    if ((await this.call('HEAD', `blobs/${digest}`)).ok) return;
    const { headers } = await this.call('POST', 'blobs/uploads/');
    const location = new URL(headers.get('location') ?? '', this.base);
    location.searchParams.set('digest', digest);
    await this.call('PUT', location, content.slice(0, content.size, 'application/octet-stream'));
  }

  async call(method: string, path: string | URL, body?: Blob): Promise<Response> {
    const url = new URL(path, this.base);
    const send = (): Promise<Response> => {
      // An upload may be sent to the registry's storage, which must not see our credentials.
      const authorization = url.origin === this.base.origin && this.authorization;
      return this.fetch(url, { method, body, headers: authorization ? { authorization } : {} });
    };
    let response = await send();
    if (response.status === 401) {
      this.authorization = await this.answer(response.headers.get('www-authenticate') ?? '');
      response = await send();
    }
    if (response.ok || (method === 'HEAD' && response.status === 404)) return response;
    throw await this.refusal(response);
  }

  private async answer(challenge: string): Promise<string | undefined> {
    const { user, password = '' } = this.access;
    const basic = user && `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
    const field = (name: string): string => new RegExp(`${name}="([^"]*)"`).exec(challenge)?.[1] ?? '';
    if (!/^bearer /i.test(challenge)) return basic;
    const url = new URL(field('realm'));
    if (url.protocol !== this.base.protocol && url.protocol !== 'https:')
      throw new Error(`${this.base.host} asks for the password to be sent to ${url.origin}, without TLS.`);
    url.searchParams.set('service', field('service'));
    url.searchParams.set('scope', `repository:${this.name}:pull,push`);
    const response = await this.fetch(url, { headers: basic ? { authorization: basic } : {} });
    if (!response.ok) throw await this.refusal(response);
    const given = (await response.json()) as { token?: string; access_token?: string };
    const token = given.token ?? given.access_token;
    if (!token) throw new Error("The registry's token service gave no token.");
    return `Bearer ${token}`;
  }

  private fetch(url: URL, init: RequestInit): Promise<Response> {
    return fetch(url, init).catch((error: Error) => {
      throw new Error(`Can't reach ${url.origin}: ${((error.cause ?? error) as Error).message}`, {
        cause: error,
      });
    });
  }

  private async refusal(response: Response): Promise<Error> {
    const advice = [401, 403].includes(response.status)
      ? ' REGISTRY_USER and REGISTRY_PASSWORD must be those of a user who may push.'
      : '';
    const said = (await response.text()).trim().slice(0, 300);
    return new Error(
      `${this.base.host} refused ${this.name} with status ${response.status}.${advice} ${said}`.trim(),
    );
  }
}
