import type { ClientHttp2Session } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { Clock } from '@ebbtide/clock';
import { isWithin } from '@ebbtide/guarded-http';
import type { WakeCause } from '@ebbtide/hosting';
import { httpsUrlOf, type Backend, type RouteService, type RouteSpec } from '@ebbtide/sdk';
import { counter } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Activity } from '../activity/activity';
import { Traffic, type Visit } from '../activity/traffic';
import { BackendChooser } from '../balancing/backend-chooser';
import { Groups } from '../groups';
import { Tunnels } from '../nodes/tunnels';
import { GatewaySettings } from '../settings';
import { ANSWERS, answerTo, BROWSER_HOLD_MS, isBrowser, send, type Answer } from './answers';
import { abort, isGrpc, type Exchange } from './exchange';
import { forwardHttp1 } from './forward-http1';
import { forwardHttp2 } from './forward-http2';
import { requestHeaders, type Origin } from './headers';
import { PodConnections, type PodConnection } from './pod-connections';
import { RequestBody } from './request-body';
import { canonicalPath, hasPrefix, targetOf, type Target } from './request-target';
import { Router } from './router';

/** How many requests one replica has open, including those that it holds and WebSockets. */
const MAX_OPEN = { perKey: 2_500, inAll: 20_000, guaranteed: 64 };
const ACME_PATH = '/.well-known/acme-challenge/';

const requests = counter('ingress_requests_total', 'Requests to Ingresses, by who answered them', [
  'outcome',
]);

/** A request that has a backend and may use it. */
interface Admitted {
  route: RouteSpec;
  service: RouteService & { backends: Backend[] };
}

/** Answers the requests to all Ingresses. Only one that is admitted can wake a cluster. */
@Injectable()
export class IngressProxy {
  private readonly open = new Groups<Exchange>();
  private readonly choosers = new LRUCache<string, BackendChooser>({
    max: 10_000,
    memoMethod: () => new BackendChooser(),
  });
  private readonly connections: PodConnections;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly router: Router,
    private readonly traffic: Traffic,
    private readonly activity: Activity,
    private readonly clock: Clock,
    tunnels: Tunnels,
  ) {
    this.connections = new PodConnections(tunnels);
  }

  async serve(exchange: Exchange): Promise<void> {
    const answer = await this.pass(exchange).catch(() => ANSWERS.badGateway);
    requests.inc({ outcome: answer ? String(answer.status) : 'pod' });
    try {
      if (answer) send(exchange, answer);
    } catch {
      // Node keeps the headers of a pod's response that it has refused to send.
      abort(exchange);
    }
  }

  /** Resolves to the gateway's own answer, unless a pod is answering. */
  private async pass(exchange: Exchange): Promise<Answer | undefined> {
    const { request, response, upgrade } = exchange;
    const { headers, socket } = request;
    const target = targetOf((headers[':authority'] as string | undefined) ?? headers.host, request.url);
    if (typeof target === 'string') return { status: 400, text: target };
    const client = socket.remoteAddress?.replace(/^::ffff:(?=\d+\.)/, '') ?? '';
    const origin = {
      client,
      authority: target.authority,
      isTls: (socket as Partial<TLSSocket>).encrypted === true,
    };
    const first = this.acmeAnswer(target) ?? this.admit(exchange, target, origin);
    if ('status' in first) return first;

    const { route } = first;
    const clusterId = route.cluster.id;
    if (this.open.isFull(clusterId, MAX_OPEN)) return ANSWERS.tooManyRequests;
    const closing = upgrade?.socket ?? response;
    const forget = this.open.add(clusterId, exchange);
    closing.once('close', () => ((exchange.isClosed = true), forget()));
    const isUse = !route.noWakePaths?.some((path) => hasPrefix(target.path, canonicalPath(path)));
    const showsPage = isUse && isBrowser(request);
    const visit: Visit = {
      clusterId,
      describe: isUse ? () => causeOf(route, target, client) : undefined,
      hold: 'always',
      holdMs: showsPage ? BROWSER_HOLD_MS : undefined,
      client: closing,
    };
    const body = new RequestBody(exchange, this.settings.ingressMaxBody);
    let attempts = 0;
    let refusal: Answer | undefined;
    const outcome = await this.traffic.serve(visit, async (wasHeld) => {
      const isRetry = attempts++ > 0;
      // A held request obeys the Ingress as it is now. It never follows its host to another cluster.
      const now = wasHeld ? this.admit(exchange, target, origin) : first;
      if ('status' in now || now.route.cluster.id !== clusterId)
        return ((refusal = 'status' in now ? now : ANSWERS.notFound), true);
      if (now.service.backends.length === 0) return false;
      const ended = this.activity.withPods.add(clusterId, Symbol());
      const isAnswering = await this.attempt(exchange, now, origin, body, isRetry).catch((error: unknown) => {
        ended();
        throw error;
      });
      if (isAnswering && !upgrade && !exchange.isClosed) response.once('close', ended);
      else ended();
      return isAnswering;
    });
    return outcome === 'served'
      ? refusal
      : answerTo(outcome, showsPage, route.noWakeStatus, this.clock.now());
  }

  private acmeAnswer({ host, path }: Target): Answer | undefined {
    const challenge = path.startsWith(ACME_PATH)
      ? this.router.domainsOf(host)[0]?.status.challenge
      : undefined;
    return challenge && path === ACME_PATH + challenge.token
      ? { status: 200, text: challenge.answer }
      : undefined;
  }

  private admit({ request }: Exchange, target: Target, { client, isTls }: Origin): Admitted | Answer {
    const { headers, url = '' } = request;
    const match = this.router.match(target);
    if (!match) return ANSWERS.notFound;
    const { route } = match;
    if (route.closed) return ANSWERS.closed;
    if (route.sourceRanges && !(client && isWithin(client, route.sourceRanges))) return ANSWERS.forbidden;
    if (route.redirectsToHttps && !isTls) {
      const location = httpsUrlOf(target.host, this.settings) + url;
      return { status: 308, text: 'This application is served over HTTPS.', headers: { location } };
    }
    if ((headers['transfer-encoding'] ?? 'chunked').toLowerCase() !== 'chunked')
      return ANSWERS.unknownEncoding;
    if (Number(headers['content-length']) > this.settings.ingressMaxBody) return ANSWERS.tooLarge;
    const service = route.services[match.service ?? -1];
    return service?.backends ? { route, service: service as Admitted['service'] } : ANSWERS.noService;
  }

  /** Resolves to false if no pod received the request. */
  private async attempt(
    exchange: Exchange,
    { route, service }: Admitted,
    origin: Origin,
    body: RequestBody,
    isRetry: boolean,
  ): Promise<boolean> {
    const clusterId = route.cluster.id;
    const { authority, client } = origin;
    const headers = requestHeaders(exchange.request.headers, origin);
    const reading = body.read();
    const sent = { authority, headers, body, content: reading && (await reading) };
    const chooser = this.choosers.memo(`${clusterId} ${route.ingress.namespace} ${service.name}`);
    const choice = {
      backends: () => service.backends,
      stickTo: service.sticky ? client : undefined,
      isRetry,
    };
    if (!exchange.upgrade && (service.http2 ?? isGrpc(exchange.request))) {
      const connect = (backend: Backend): Promise<ClientHttp2Session> =>
        this.connections.http2(clusterId, backend);
      const session = await chooser.connect({ ...choice, connect, discard: () => undefined });
      return session !== undefined && forwardHttp2(exchange, session, sent);
    }
    // The second try has a new connection, since the pod has closed one that was kept.
    for (const fresh of body.isStreamed ? [true] : [false, true]) {
      const connect = (backend: Backend): Promise<PodConnection> =>
        this.connections.http1(clusterId, backend, fresh, () => this.router.lists(route, backend));
      const connection = await chooser.connect({ ...choice, connect, discard: (late) => late.release() });
      if (!connection) return false;
      if (await forwardHttp1(exchange, connection, sent)) return true;
    }
    return false;
  }
}

/** Only the first segment of the path is recorded, because the rest may hold a token. */
function causeOf({ ingress }: RouteSpec, { path }: Target, client: string): WakeCause {
  const [, segment = '', more] = path.split('/');
  const start = `/${segment.replace(/[^!-~]/g, '?').slice(0, 24)}${more === undefined ? '' : '/...'}`;
  return {
    cause: 'Ingress',
    detail: `A request for ${start} to Ingress ${ingress.namespace}/${ingress.name.slice(0, 63)} from ${client}.`,
  };
}
