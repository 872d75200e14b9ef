import {
  CallVerifier,
  parseAtUri,
  SubmitAccept,
  SubmitEvent,
  SubmitRfp,
  XrpcError,
  type Endpoint,
  type MarketReader,
  type Procedure,
  type Server,
} from '@ebbtide/market';
import { listen, type HostPort } from '@ebbtide/sockets';
import { fastify, type FastifyError, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import type { Bidding } from './bidding';
import type { Config } from './config';
import type { Contracts } from './contracts';
import { TOKEN_ROUTE, type Issuer } from './issuer';
import { RequesterAllowlist } from './requester-allowlist';

export interface Handlers {
  reader: MarketReader;
  bidding: Bidding;
  contracts: Contracts;
  issuer: Issuer;
}

/** Serves the market's procedures to requesters. */
export async function serveMarket(
  config: Config & { url: string },
  { reader, bidding, contracts, issuer }: Handlers,
  log: Logger,
): Promise<void> {
  const app = createApp(log);
  const allowlist = new RequesterAllowlist(config, reader);
  const server: Server = {
    url: config.url,
    answersFor: (did) => did === config.account.did,
    // An account that may no longer rent must still be able to release its guests.
    dealsWith: (did, nsid) =>
      (nsid === SubmitEvent.nsid && contracts.hasContractWith(did)) || allowlist.allows(did),
  };
  const verifier = new CallVerifier(reader.identities, server, reader.clock);
  const serve = <In, Out>(
    procedure: Procedure<In, Out>,
    handle: (input: In, dialect: Endpoint['dialect']) => Promise<Out>,
  ): void => {
    app.post(`/xrpc/${procedure.nsid}`, async ({ headers, body }) => {
      const { input, dialect } = await verifier.verify(procedure, headers.authorization, body);
      return handle(input, dialect);
    });
  };
  serve(SubmitRfp, ({ rfpUri, rfpCid }, dialect) => bidding.answer({ uri: rfpUri, cid: rfpCid }, dialect));
  serve(SubmitAccept, async ({ acceptUri, acceptCid }, dialect) => {
    const { uri, cid } = await contracts.accept({ uri: acceptUri, cid: acceptCid }, dialect);
    return { ok: true, id: parseAtUri(uri).rkey, acceptUri, acceptCid, uri, cid, submitEvent: config.url };
  });
  serve(SubmitEvent, (event, dialect) => contracts.handleEvent(event, dialect).then(() => ({ ok: true })));
  app.get('/.well-known/keys', () => issuer.publicKeys());
  app.get('/.well-known/openid-configuration', () => ({
    issuer: config.url,
    jwks_uri: new URL('/.well-known/keys', config.url),
  }));
  await app.ready();
  await listen(app.server, config.listen);
}

/** Serves workload tokens to guests, on their bridge. */
export async function serveGuests(address: HostPort, issuer: Issuer, log: Logger): Promise<void> {
  const app = createApp(log);
  app.post(TOKEN_ROUTE, ({ headers, body }) => issuer.issue(headers.authorization, body));
  await app.ready();
  await listen(app.server, address);
}

function createApp(log: Logger): FastifyInstance {
  return fastify({ bodyLimit: 2 * 2 ** 20, requestTimeout: 30_000 }).setErrorHandler(
    (error: FastifyError, request, reply) => {
      const { statusCode = 500, message } = error;
      log.warn({ route: request.routeOptions.url, error: message }, 'A call was refused or failed');
      const unexpected =
        statusCode < 500
          ? new XrpcError(statusCode, 'InvalidRequest', message)
          : new XrpcError(503, 'Unavailable', 'The bidder could not finish the call. Try again.');
      const answer = error instanceof XrpcError ? error : unexpected;
      return reply.status(answer.status).send(answer.toJSON());
    },
  );
}
