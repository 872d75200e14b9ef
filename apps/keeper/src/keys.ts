import { randomBytes, X509Certificate } from 'node:crypto';
import {
  AUTHORITIES,
  certificatesOf,
  KEY_SECRETS,
  type Authority,
  type Certificate,
  type PublicNames,
} from '@ebbtide/chart';
import type { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';
import { isUnchanged, StoredSecret } from '@ebbtide/hosting';
import { certify, createAuthority, generateKeyPair, renewedAuthority, type Credential } from '@ebbtide/pki';
import type { Log } from '@ebbtide/service';

const YEAR_MS = 365 * 86_400_000;
/** NATS and the vault load their certificates only at start, so renewal leaves two years for a restart. */
const INTERNAL = { lifeMs: 3 * YEAR_MS, renewAtMs: 2 * YEAR_MS };
const PUBLIC = { lifeMs: YEAR_MS, renewAtMs: YEAR_MS / 2 };

type Fields = Record<string, string>;

export interface InstallationKeys {
  authority: (name: Authority) => Credential;
  etcdPassword: string;
}

/** Creates the installation's certificate authorities once, and renews the certificates that they issue. */
export class Keys {
  private readonly certificates: Certificate[];

  constructor(
    private readonly api: KubeClient,
    private readonly namespace: string,
    names: PublicNames,
    private readonly log: Pick<Log, 'info'>,
    private readonly clock: Clock,
  ) {
    this.certificates = certificatesOf(namespace, names);
  }

  async reconcile(): Promise<InstallationKeys> {
    const stored = await this.authorities();
    const authority = (name: Authority): Credential => authorityIn(stored, name);
    const [etcd, etcdPassword = ''] = [authority('etcd'), stored['etcd-password']];
    await allOf([
      this.ensureSecret(KEY_SECRETS.store, {
        'ca.crt': etcd.cert,
        'ca.key': etcd.key,
        password: etcdPassword,
      }),
      ...this.certificates.map((wanted) => this.ensureCertificate(wanted, authority(wanted.authority))),
    ]);
    return { authority, etcdPassword };
  }

  private async authorities(): Promise<Fields> {
    const secret = this.secret(KEY_SECRETS.authorities);
    const stored = await secret.readOrCreate(this.api, async () => {
      // Another replica may have created both Secrets since we looked.
      if ((await this.secret(KEY_SECRETS.store).read(this.api)) && !(await secret.read(this.api)))
        throw new Error(
          `The Secret ${KEY_SECRETS.authorities} is missing from an installation that has keys. Restore it: new ones would lock every cluster out of its data.`,
        );
      const made = await Promise.all(
        AUTHORITIES.map(async (name) => fieldsOf(name, await createAuthority(`ebbtide-${name}`))),
      );
      return Object.assign({ 'etcd-password': randomBytes(32).toString('hex') }, ...made) as Fields;
    });
    const renewed = { ...stored };
    for (const name of AUTHORITIES)
      Object.assign(renewed, fieldsOf(name, await renewedAuthority(authorityIn(stored, name))));
    if (!isUnchanged(stored, renewed)) await secret.write(this.api, renewed);
    return renewed;
  }

  private async ensureCertificate(wanted: Certificate, ca: Credential): Promise<void> {
    const { lifeMs, renewAtMs } = wanted.authority === 'public' ? PUBLIC : INTERNAL;
    const secret = this.secret(wanted.secret);
    const present = await secret.read(this.api);
    const hosts = wanted.hosts.join(',');
    const isAsWanted = present?.['hosts'] === hosts && present['ca.crt'] === ca.cert;
    if (isAsWanted && expiryOf(present['tls.crt']) - this.clock.now() > renewAtMs) return;
    const { publicKey, privateKey } = generateKeyPair();
    const cert = await certify(ca, wanted, publicKey, lifeMs);
    await secret.write(this.api, { 'ca.crt': ca.cert, 'tls.crt': cert, 'tls.key': privateKey, hosts });
    this.log.info({ secret: wanted.secret }, 'A certificate was issued');
  }

  private async ensureSecret(name: string, fields: Fields): Promise<void> {
    const present = await this.secret(name).read(this.api);
    if (!isUnchanged(present, fields)) await this.secret(name).write(this.api, fields);
  }

  private secret(name: string): StoredSecret<Fields> {
    return new StoredSecret(this.namespace, name, 'installation-keys');
  }
}

function fieldsOf(name: Authority, { cert, key }: Credential): Fields {
  return { [`${name}.crt`]: cert, [`${name}.key`]: key };
}

function authorityIn(fields: Fields, name: Authority): Credential {
  return { cert: fields[`${name}.crt`] ?? '', key: fields[`${name}.key`] ?? '' };
}

function expiryOf(cert = ''): number {
  try {
    return new X509Certificate(cert).validToDate.getTime();
  } catch {
    return 0;
  }
}
