const REASONS: Record<number, string> = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  429: 'TooManyRequests',
  503: 'ServiceUnavailable',
};

/** An error as a Kubernetes Status, which kubectl and API servers can display. */
export function failureStatus(code: number, message: string): object {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', message, reason: REASONS[code], code };
}
