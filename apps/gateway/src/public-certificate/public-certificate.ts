import {
  createSecureContext,
  DEFAULT_CIPHERS,
  type SecureContext,
  type TlsOptions,
  type TLSSocket,
} from 'node:tls';
import type { AcmeFailure } from '@ebbtide/acme';
import { canBeConfidential } from '@ebbtide/authorization';
import { Secrets, type Informer } from '@ebbtide/controller-kit';
import { fieldsOf, Hosting } from '@ebbtide/hosting';
import { messageOf, type GatewayCertificateReport } from '@ebbtide/sdk';
import { gauge, Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Secret } from 'kubernetes-types/core/v1';
import { acmeUrlOf, GatewaySettings } from '../settings';
import {
  CERTIFICATE_SECRET,
  certificateIn,
  failureIn,
  isPubliclyTrusted,
  type Order,
  type Stored,
} from './stored';

const ACME_PROTOCOL = 'acme-tls/1';
/**
 * OpenSSL keeps an RSA `TLS_CERT` beside the ECDSA certificate that a host name selects, and under TLS 1.2 it chooses
 * between them by this order.
 */
const ECDSA_FIRST = DEFAULT_CIPHERS.split(':')
  .toSorted((a, b) => Number(b.includes('ECDSA')) - Number(a.includes('ECDSA')))
  .join(':');

interface Loaded {
  issued?: { context: SecureContext; notAfter: string; isTrusted: boolean };
  challenge?: SecureContext;
  failure?: AcmeFailure;
}

/**
 * Serves the certificate from ACME on every replica, to clients that ask for `ACME_HOST`. All other clients get
 * `TLS_CERT`, so whatever pins its CA keeps working.
 */
@Injectable()
export class PublicCertificate {
  /** Both are undefined without `ACME_HOST`. */
  readonly order: Order | undefined;
  readonly secrets: Informer<Secret> | undefined;
  private loaded: Loaded = {};

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    log: Log,
  ) {
    const { acmeHost: host, acmeDirectory: directory } = settings;
    gauge(
      'gateway_certificate_failing',
      "1 if the gateway's certificate from ACME is missing or can't be renewed",
      [],
      (set) => set({}, Number(this.report()?.state === 'Failing')),
    );
    if (!host || !directory) return;
    const order = (this.order = { host, directory });
    this.secrets = hosting.watch(Secrets, {
      namespace: hosting.namespace,
      fieldSelector: `metadata.name=${CERTIFICATE_SECRET}`,
    });
    this.secrets.onChange((secret) => {
      try {
        const fresh = load(fieldsOf<Stored>(secret), order);
        // If the Secret was deleted, its certificate serves until the next one is issued.
        this.loaded = { ...fresh, issued: fresh.issued ?? this.loaded.issued };
      } catch (error) {
        log.warn({ error: messageOf(error) }, `The Secret ${CERTIFICATE_SECRET} could not be loaded`);
      }
    });
  }

  /** The gateway's URL at `ACME_HOST`, while a PDS or a browser would accept its certificate. */
  get trustedUrl(): string | undefined {
    const { issued } = this.loaded;
    const isValid = issued?.isTrusted && Date.parse(issued.notAfter) > this.hosting.clock.now();
    return isValid ? acmeUrlOf(this.settings) : undefined;
  }

  /** Options for a public server, and for each `setSecureContext` of it. */
  get tlsOptions(): TlsOptions {
    const { order } = this;
    if (!order) return {};
    const loadedFor = (name: string | false): Loaded =>
      name && name.toLowerCase() === order.host ? this.loaded : {};
    // Under TLS 1.3 the host's certificate is chosen after the protocol, and would replace that of the challenge.
    const validations = new WeakSet<TLSSocket>();
    return {
      ciphers: ECDSA_FIRST,
      SNICallback(this: TLSSocket, name, done) {
        done(null, validations.has(this) ? undefined : loadedFor(name).issued?.context);
      },
      ALPNCallback(this: TLSSocket, { servername, protocols }) {
        const challenge = protocols.includes(ACME_PROTOCOL) && loadedFor(servername).challenge;
        if (!challenge) return protocols.find((each) => each === 'http/1.1');
        validations.add(this);
        this.setKeyCert(challenge);
        return ACME_PROTOCOL;
      },
    };
  }

  /** Undefined if the operator provides a trusted certificate, or if the host can't have one. */
  report(): GatewayCertificateReport | undefined {
    const { publicUrl, tlsCa } = this.settings;
    if (!this.order)
      return tlsCa && canBeConfidential(publicUrl, false)
        ? {
            state: 'Private',
            message:
              "The certificate is from a private CA, so tenants' OAuth authorisations end after two weeks.",
          }
        : undefined;
    const { issued, failure } = this.loaded;
    const { host } = this.order;
    const has = issued
      ? `The certificate for ${host} is valid until ${issued.notAfter}.`
      : `${host} has no certificate from ACME yet.`;
    const problems = [
      issued && !issued.isTrusted && 'Its CA is not publicly trusted.',
      failure && `The last order failed: ${failure.message} The next is at ${failure.retryAt}.`,
    ].filter((each) => typeof each === 'string');
    const state = this.trustedUrl && !failure ? 'Valid' : 'Failing';
    return { state, message: [has, ...problems].join(' ') };
  }
}

function load(stored: Stored, order: Order): Loaded {
  const { challengeCert: cert, challengeKey: key } = stored;
  const issued = certificateIn(stored, order.host);
  return {
    issued: issued && {
      context: createSecureContext({ cert: issued.cert, key: issued.key }),
      notAfter: issued.summary.notAfter,
      isTrusted: isPubliclyTrusted(issued.cert),
    },
    challenge: cert && key ? createSecureContext({ cert, key }) : undefined,
    failure: failureIn(stored, order),
  };
}
