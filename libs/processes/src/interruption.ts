/**
 * After this call, SIGINT, SIGTERM and SIGHUP abort the returned signal and don't end the process, so it can clean up.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  return controller.signal;
}
