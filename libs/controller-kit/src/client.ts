import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { capped, checkFence } from '@ebbtide/concurrency';
import { jsonLines, messageOf, type Kind, type KubeObject } from '@ebbtide/sdk';
import { ifAbsent, isExpired, isRefusedByUserChange, KubeError, ThrottledError, type Status } from './errors';
import type { KubeAccess } from './kubeconfig';
import { pathOf, queryOf, type ObjectRef, type Selection } from './paths';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface Call {
  body?: object;
  contentType?: string;
  signal?: AbortSignal;
  /** The largest response body to accept. */
  maxBytes?: number;
  /** Asks for only the metadata. */
  as?: 'PartialObjectMetadata' | 'PartialObjectMetadataList';
}

const TIMEOUT_MS = 20_000;
const PAGE_SIZE = 500;
const MAX_STATUS_BYTES = 4 * 2 ** 20;
const WATCH_SECONDS = 300;
const TOKEN_FILE_MS = 60_000;
const APPLY_PATCH = 'application/apply-patch+yaml';

/**
 * A typed client for one API server. A read returns undefined only if the server says that the object does not exist,
 * and throws after any other failure.
 *
 * It does not use the clients of `@kubernetes/client-node` 2.0. Bundled as our programs are, its KubeConfig, Watch and
 * KubernetesObjectApi add 15 MiB before the first request, to services of 93 to 105 MiB and to a node agent of 68. Its
 * Watch also drops a line that it can't parse, so an informer would miss a change and not know it.
 */
export class KubeClient {
  /** Called for each request that RBAC denies. */
  onRefusal: ((error: KubeError) => void) | undefined;
  private readonly agent: Agent;
  private fromFile: { token: string; readAt: number } | undefined;

  constructor(readonly access: KubeAccess) {
    const { ca, cert, key } = access;
    this.agent = new Agent({
      servername: access.serverName,
      keepAlive: true,
      timeout: 60_000,
      secureContext: createSecureContext({ ca, cert, key }),
    });
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    return this.call<T>('GET', pathOf(kind, ref)).catch(ifAbsent);
  }

  /**
   * Lists in pages. `trim` returns the part of each object to keep, so that only one page is in memory in full.
   *
   * If etcd is compacted between two pages, the list starts again, once. The server offers a token to go on with, but
   * the pages would then not be one snapshot.
   */
  list<T extends KubeObject>(
    kind: Kind<T>,
    selection: Selection = {},
    trim = (object: T): T => object,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const read = (): Promise<{ items: T[]; resourceVersion: string }> =>
      this.readPages(kind, selection, trim);
    return read().catch((error: unknown) => {
      if (!isExpired(error)) throw error;
      return read();
    });
  }

  private async readPages<T extends KubeObject>(
    kind: Kind<T>,
    selection: Selection,
    trim: (object: T) => T,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    // In an empty metadata-only list, `items` is null.
    type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
    const items: T[] = [];
    let page: Page | undefined;
    do {
      page = await this.call<Page>(
        'GET',
        queryOf(kind, selection, { limit: PAGE_SIZE, continue: page?.metadata.continue }),
        { as: selection.metadataOnly ? 'PartialObjectMetadataList' : undefined },
      );
      items.push(...(page.items ?? []).map((item) => trim(item)));
    } while (page.metadata.continue);
    return { items, resourceVersion: page.metadata.resourceVersion };
  }

  /** Runs until the server closes it. If the resource version has expired, it throws a `KubeError` with status 410. */
  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    selection: Selection,
    resourceVersion: string,
    stop: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds: WATCH_SECONDS };
    const as = selection.metadataOnly ? 'PartialObjectMetadata' : undefined;
    const response = await this.open('GET', queryOf(kind, selection, query), { signal: stop, as });
    // A connection can die without being closed, and the server's own time-out then never arrives.
    const overdue = setTimeout(() => response.destroy(), WATCH_SECONDS * 1_000 + TIMEOUT_MS);
    try {
      for await (const event of jsonLines<WatchEvent<T> | { type: 'ERROR'; object: Status }>(response)) {
        if (event.type === 'ERROR') throw new KubeError(`Watching ${kind.plural}`, event.object);
        yield event;
      }
    } finally {
      clearTimeout(overdue);
    }
  }

  create<T extends KubeObject>(kind: Kind<T>, object: KubeObject & Omit<Partial<T>, 'metadata'>): Promise<T> {
    return this.call('POST', pathOf(kind, { namespace: object.metadata?.namespace }), {
      body: typed(kind, object),
    });
  }

  /** Fails with a conflict if the object changed since it was read. */
  replace<T extends KubeObject>(kind: Kind<T>, object: T, subresource?: 'status'): Promise<T> {
    return this.call('PUT', pathOf(kind, object.metadata ?? {}, subresource), { body: typed(kind, object) });
  }

  /** Server-side apply, taking the fields from any other manager. */
  apply<T extends KubeObject, O extends KubeObject>(
    kind: Kind<T>,
    object: O,
    manager: string,
    subresource?: 'status',
  ): Promise<T> {
    const path = `${pathOf(kind, object.metadata ?? {}, subresource)}?force=true&fieldManager=${manager}`;
    return this.call('PATCH', path, {
      body: typed(kind, object),
      contentType: APPLY_PATCH,
    });
  }

  /** A JSON merge patch. A `metadata.resourceVersion` in it is a precondition. */
  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    body: object,
    subresource?: 'status',
  ): Promise<T> {
    return this.call('PATCH', pathOf(kind, ref, subresource), {
      body,
      contentType: 'application/merge-patch+json',
    });
  }

  /** Succeeds if the object is already gone. With a uid, another object of the same name causes a conflict. */
  async delete(
    kind: Kind<KubeObject>,
    ref: ObjectRef & { uid?: string },
    gracePeriodSeconds?: number,
  ): Promise<void> {
    const body = { preconditions: { uid: ref.uid }, gracePeriodSeconds };
    await this.call('DELETE', pathOf(kind, ref), { body }).catch(ifAbsent);
  }

  /** Like `delete`, but any change to the object since it was read causes a conflict. */
  async deleteUnchanged(
    kind: Kind<KubeObject>,
    read: ObjectRef & { uid: string; resourceVersion: string },
  ): Promise<void> {
    const body = { preconditions: { uid: read.uid, resourceVersion: read.resourceVersion } };
    await this.call('DELETE', pathOf(kind, read), { body }).catch(ifAbsent);
  }

  async text(path: string, timeoutMs = TIMEOUT_MS): Promise<string> {
    return text(await this.open('GET', path, { signal: AbortSignal.timeout(timeoutMs) }));
  }

  async isReady(excluded: string[] = []): Promise<boolean> {
    try {
      await this.text(`/readyz?${excluded.map((check) => `exclude=${check}`).join('&')}`, 5_000);
      return true;
    } catch {
      return false;
    }
  }

  /** Until the request times out, it is retried after each error which shows that the server did not carry it out. */
  async call<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const { signal = AbortSignal.timeout(TIMEOUT_MS), maxBytes = Infinity } = call;
    for (;;) {
      try {
        return await readJson<T>(await this.open(method, path, { ...call, signal }), maxBytes);
      } catch (error) {
        if (error instanceof KubeError && error.status === 500 && isRefusedByUserChange(error.message))
          continue;
        if (!(error instanceof ThrottledError)) throw error;
        await sleep(error.retryAfterMs, undefined, { signal }).catch(() => Promise.reject(error));
      }
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async open(
    method: string,
    path: string,
    { body, contentType, signal, as }: Call,
  ): Promise<IncomingMessage> {
    if (method !== 'GET') checkFence();
    const { server } = this.access;
    const token = this.token();
    const what = `${method} ${path.replace(/\?.*/s, '')}`;
    const payload = body && (contentType === APPLY_PATCH ? asYaml(body) : JSON.stringify(body));
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(as && { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` }),
      ...(payload && {
        'content-type': contentType ?? 'application/json',
        'content-length': Buffer.byteLength(payload),
      }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(server + path, { method, headers, agent: this.agent, signal }, resolve)
        .on('error', (cause) =>
          reject(new KubeError(what, { message: `can't reach ${server}: ${messageOf(cause)}` })),
        )
        .end(payload);
    });
    if ((response.statusCode ?? 500) < 300) return response;
    const status = await readJson<Status>(response, MAX_STATUS_BYTES).catch(() => undefined);
    // Flow control sends a 429 with no Status body. One with a body is final for a write, as when a PodDisruptionBudget
    // blocks an eviction. For a read, it means that the server's watch cache is still being filled.
    const isThrottled = response.statusCode === 429 && (!status || method === 'GET');
    const waitSeconds = isThrottled ? Number(response.headers['retry-after']) : 0;
    if (waitSeconds > 0)
      throw new ThrottledError(what, Math.min(TIMEOUT_MS, waitSeconds * 1_000), status?.message);
    const error = new KubeError(what, { ...status, code: response.statusCode });
    // ResourceQuotas and admission plug-ins also return 403, so only the message shows that RBAC denied the request.
    if (error.status === 403 && / cannot \w+ resource /.test(error.message)) this.onRefusal?.(error);
    throw error;
  }

  private token(): string | undefined {
    const { token, tokenFile } = this.access;
    if (!tokenFile) return token;
    if (!this.fromFile || performance.now() - this.fromFile.readAt > TOKEN_FILE_MS)
      this.fromFile = { token: readFileSync(tokenFile, 'utf8').trim(), readAt: performance.now() };
    return this.fromFile.token;
  }
}

function readJson<T>(response: IncomingMessage, maxBytes: number): Promise<T> {
  return json(capped(response, maxBytes, "The API server's response")) as Promise<T>;
}

function typed({ apiVersion, kind }: Kind<KubeObject>, object: KubeObject): KubeObject {
  return { ...object, apiVersion, kind };
}

/**
 * The API server parses an apply patch as YAML. That parser rejects an unpaired surrogate, which truncating a message
 * can leave, and rejects or folds some characters that JSON leaves unescaped. This returns JSON without either.
 */
function asYaml(body: object): string {
  return JSON.stringify(body, (_, value: unknown) =>
    typeof value === 'string' ? value.toWellFormed() : value,
  ).replace(
    /[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
