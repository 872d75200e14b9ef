export default function stopStack() {
  return globalThis.stopStack();
}
