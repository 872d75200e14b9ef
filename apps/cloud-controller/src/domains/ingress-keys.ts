import { createHmac, generateKeyPairSync, randomBytes } from 'node:crypto';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import { Injectable } from '@nestjs/common';

interface Keys {
  /** Generated host names and domain tokens are derived from this, so all of them change if it is lost. */
  namingKey: string;
  acmeAccountKey: string;
}

/** The installation's keys for Ingresses. They are created when the first Ingress is served. */
@Injectable()
export class IngressKeys {
  private keys: Promise<Keys> | undefined;

  constructor(private readonly hosting: Hosting) {}

  /** The first label of an Ingress's host name. A bidder knows the cluster's id, so a plain hash could be guessed. */
  async hostLabel(
    clusterId: string,
    { namespace, name }: { namespace: string; name: string },
  ): Promise<string> {
    const readable = name.replaceAll('.', '-').slice(0, 30).replace(/-+/g, '-').replace(/-$/, '');
    return `${readable}-${await this.derive(`host ${clusterId}/${namespace}/${name}`, 24)}`;
  }

  /** The TXT value that assigns a domain to an account. It is no secret, and does not reveal the account. */
  async domainToken(account: string): Promise<string> {
    return `ebbtide-account=${await this.derive(`token ${account}`, 32)}`;
  }

  async acmeAccountKey(): Promise<string> {
    return (await this.read()).acmeAccountKey;
  }

  private async derive(text: string, length: number): Promise<string> {
    return createHmac('sha256', (await this.read()).namingKey)
      .update(text)
      .digest('hex')
      .slice(0, length);
  }

  private read(): Promise<Keys> {
    const secret = new StoredSecret<Keys>(this.hosting.namespace, 'ingress-keys', 'ingress-keys');
    return (this.keys ??= secret.readOrCreate(this.hosting.api, generate).catch((error: unknown) => {
      this.keys = undefined;
      throw error;
    }));
  }
}

function generate(): Promise<Keys> {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return Promise.resolve({
    namingKey: randomBytes(32).toString('hex'),
    acmeAccountKey: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  });
}
