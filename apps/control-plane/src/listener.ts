import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { TLSSocket } from 'node:tls';
import { CONTROL_PLANE_SERVER_NAME } from '@ebbtide/clusters';
import { InstallationKeys, ListenerCertificate } from '@ebbtide/keys';
import { listen } from '@ebbtide/sockets';
import { SERVER_CLIENT } from '@ebbtide/volumes';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { ControlPlaneSettings } from './settings';

/** Longer than the gateway keeps an idle connection, so that it never sends into one that is being closed. */
const KEEP_ALIVE_MS = 120_000;

/** Serves the controllers over mutual TLS. Returns a function that waits for the open requests to end. */
export async function listenForGateway(app: NestFastifyApplication): Promise<() => Promise<unknown>> {
  const routes: RequestListener = app.getHttpAdapter().getInstance().routing;
  const certificate = new ListenerCertificate(app.get(InstallationKeys).egressCa, CONTROL_PLANE_SERVER_NAME);
  // A restore may take any time. Its handler ends one that stalls.
  const options = {
    requestCert: true,
    rejectUnauthorized: true,
    requestTimeout: 0,
    keepAliveTimeout: KEEP_ALIVE_MS,
  };
  const server = createServer({ ...(await certificate.issue()), ...options }, (request, response) => {
    // Tenant API servers have client certificates from the same CA.
    if ((request.socket as TLSSocket).getPeerCertificate().subject.CN === SERVER_CLIENT)
      routes(request, response);
    else response.writeHead(403).end();
  });
  certificate.keepFresh(server);
  await listen(server, app.get(ControlPlaneSettings).listen);
  return () => new Promise((resolve) => server.close(resolve));
}
