import { isSecretPath } from '@ebbtide/sdk';
import { STORE_NAME, type ExternalSecret, type Sourced } from './kinds';

export interface References {
  paths: string[];
  /** The path prefixes that its `find` entries search. */
  searches: string[];
}

/** The paths that an ExternalSecret reads from our store. A key that is not a valid path is left out. */
export function referencesOf({ spec }: ExternalSecret): References {
  const isOurs = ({ sourceRef }: Sourced): boolean => {
    const store = sourceRef?.storeRef?.name ? sourceRef.storeRef : spec?.secretStoreRef;
    return !sourceRef?.generatorRef && store?.kind === 'ClusterSecretStore' && store.name === STORE_NAME;
  };
  const [data, dataFrom] = [spec?.data?.filter(isOurs) ?? [], spec?.dataFrom?.filter(isOurs) ?? []];
  const keys = [
    ...data.map(({ remoteRef }) => remoteRef?.key),
    ...dataFrom.map(({ extract }) => extract?.key),
  ];
  return {
    paths: [...new Set(keys.map(unrooted).filter(isSecretPath))],
    searches: dataFrom.flatMap(({ find }) => (find ? unrooted(find.path) : [])),
  };
}

export function isReferenced(path: string, { paths, searches }: References): boolean {
  return paths.includes(path) || searches.some((start) => path.startsWith(start));
}

function unrooted(key = ''): string {
  return key.replace(/^\/+/, '');
}
