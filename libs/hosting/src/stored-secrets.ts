import { isConflict, Secrets, type KubeClient } from '@ebbtide/controller-kit';
import { ANNOTATIONS, LABELS, type ClusterRef, type KubeObject, type ObjectMeta } from '@ebbtide/sdk';
import type { Secret } from 'kubernetes-types/core/v1';

const FORMAT = '1';

type Fields = Record<string, string>;

/** The metadata of a Secret or ConfigMap in which Ebbtide stores its own data. */
export function storedMetadata(namespace: string, name: string, purpose: string): ObjectMeta {
  return {
    namespace,
    name,
    labels: { [LABELS.purpose]: purpose },
    annotations: { [ANNOTATIONS.format]: FORMAT },
  };
}

export function checkFormat({ metadata }: KubeObject): void {
  const format = metadata?.annotations?.[ANNOTATIONS.format];
  if (format === FORMAT) return;
  throw new Error(
    `${metadata?.namespace ?? ''}/${metadata?.name ?? ''} has format ${format ?? 'none'}, and this version reads only ${FORMAT}.`,
  );
}

/** A Secret of the hosting cluster whose keys are the fields of T. */
export class StoredSecret<T extends { [K in keyof T]: string }> {
  private readonly metadata: ObjectMeta;

  constructor(namespace: string, name: string, purpose: string) {
    this.metadata = storedMetadata(namespace, name, purpose);
  }

  async read(api: KubeClient): Promise<T | undefined> {
    const secret = await api.get(Secrets, this.metadata);
    return secret && fieldsOf<T>(secret);
  }

  async write(api: KubeClient, value: T, more?: ObjectMeta): Promise<void> {
    await api.apply(Secrets, { metadata: { ...this.metadata, ...more }, data: toData(value) }, 'ebbtide');
  }

  /** Changes only these fields, and fails if the Secret does not exist. */
  async patch(api: KubeClient, fields: Fields): Promise<void> {
    await api.patch(Secrets, this.metadata, { data: toData(fields) });
  }

  /** Atomically changes these fields if the Secret exists and `holds` is true of it. Returns whether it did. */
  async patchIf(api: KubeClient, holds: (value: T) => boolean, fields: Partial<T>): Promise<boolean> {
    const secret = await api.get(Secrets, this.metadata);
    if (!secret?.metadata || !holds(fieldsOf<T>(secret))) return false;
    const metadata = { resourceVersion: secret.metadata.resourceVersion };
    try {
      await api.patch(Secrets, this.metadata, { metadata, data: toData(fields as Fields) });
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      return this.patchIf(api, holds, fields);
    }
  }

  /** If several processes create the Secret at once, all of them get the value that was stored. */
  async readOrCreate(api: KubeClient, make: () => Promise<T>): Promise<T> {
    const stored = await this.read(api);
    if (stored) return stored;
    const value = await make();
    try {
      await api.create(Secrets, { metadata: this.metadata, data: toData(value) });
      return value;
    } catch (error) {
      if (!isConflict(error)) throw error;
      return this.readOrCreate(api, make);
    }
  }

  delete(api: KubeClient): Promise<void> {
    return api.delete(Secrets, this.metadata);
  }
}

function toData(fields: Fields): Fields {
  return recode(fields, 'utf8', 'base64');
}

function recode(fields: Fields, from: BufferEncoding, to: BufferEncoding): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([key, text]) => [key, Buffer.from(text, from).toString(to)]),
  );
}

export function fieldsOf<T>(secret: Secret): T {
  checkFormat(secret);
  return recode(secret.data ?? {}, 'base64', 'utf8') as T;
}

/** The Secret with the CA and client certificate that the services use to call a tenant's API server. */
export function accessSecret({
  namespace,
  id,
}: ClusterRef): StoredSecret<{ ca: string; cert: string; key: string }> {
  return new StoredSecret(namespace, `cluster-${id}-access`, 'cluster-access');
}
