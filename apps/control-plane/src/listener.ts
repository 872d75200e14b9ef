import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { TLSSocket } from 'node:tls';
import { CONTROL_PLANE_SERVER_NAME } from '@ebbtide/clusters';
import { InstallationKeys, ListenerCertificate } from '@ebbtide/keys';
import { listen } from '@ebbtide/sockets';
import { SERVER_CLIENT } from '@ebbtide/volumes';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { ControlPlaneSettings } from './settings';

/** Longer than the gateway's idle timeout, so that it never sends a request on a connection that is being closed. */
const KEEP_ALIVE_MS = 120_000;

/** Serves the HTTP controllers to the gateway over mutual TLS. Returns a function that waits for open requests to end. */
export async function listenForGateway(app: NestFastifyApplication): Promise<() => Promise<unknown>> {
  const routes: RequestListener = app.getHttpAdapter().getInstance().routing;
  const certificate = new ListenerCertificate(app.get(InstallationKeys).egressCa, CONTROL_PLANE_SERVER_NAME);
  // There is no request timeout, since a restore may take any time. Its handler cancels an upload that stalls.
  const options = {
    requestCert: true,
    rejectUnauthorized: true,
    requestTimeout: 0,
    keepAliveTimeout: KEEP_ALIVE_MS,
  };
  const server = createServer({ ...(await certificate.issue()), ...options }, (request, response) => {
    // Otherwise the gateway would send its next request to this replica while it stops.
    response.once('close', () => server.listening || setImmediate(() => server.closeIdleConnections()));
    // Check the name too, since tenant API servers have client certificates from the same CA.
    if ((request.socket as TLSSocket).getPeerCertificate().subject.CN === SERVER_CLIENT)
      routes(request, response);
    else response.writeHead(403).end();
  });
  certificate.keepFresh(server);
  await listen(server, app.get(ControlPlaneSettings).listen);
  return () => new Promise((resolve) => server.close(resolve));
}
