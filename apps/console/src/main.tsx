import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app';
import { ASSOCIATION_PATH } from './renting/alias-change';
import { AssociationPage } from './renting/association-page';
import { signInFromUrl } from './session/arrival';
import './styles/base.css';
import './styles/parts.css';
import './styles/tide.css';

const root = document.getElementById('root');
const isAssociation = location.pathname === ASSOCIATION_PATH;
if (!isAssociation) {
  void signInFromUrl({ isLoad: true });
  addEventListener('hashchange', () => void signInFromUrl());
}
if (root) createRoot(root).render(<StrictMode>{isAssociation ? <AssociationPage /> : <App />}</StrictMode>);
