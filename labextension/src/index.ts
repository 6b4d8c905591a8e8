/** Connects notebooks to jupyter_dsagent's kernel side. Every decision is made in the kernel. */

import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { CodeCell } from '@jupyterlab/cells';
import { INotebookModel, INotebookTracker, NotebookActions } from '@jupyterlab/notebook';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelMessage } from '@jupyterlab/services';

import { apply, isStamped, survey } from './cells';
import { follow } from './following';
import { IUpdate, KEY, SURVEY_KEY, VERSION } from './messages';
import { explainSavedProgress, Orphans } from './reloading';

/** The last update applied to each notebook. Several views of one notebook share its model. */
const seen = new WeakMap<INotebookModel, string>();

const orphans = new WeakMap<INotebookModel, { panel: NotebookPanel; searches: Orphans }>();

/** As `%load_ext`, but silent when it is repeated, and harmless where the package is missing. */
const LOAD = "__import__('jupyter_dsagent').load_ipython_extension(get_ipython())";

const surveyOf = (model: INotebookModel) => survey(model, seen.get(model) ?? null);

function receive(panel: NotebookPanel, message: KernelMessage.IMessage): void {
  const { model, sessionContext } = panel.context;
  const update = (message.content as { metadata?: { [KEY]?: IUpdate } }).metadata?.[KEY];
  const sender = (message.parent_header as { session?: string }).session;
  // Other browser tabs on this kernel get the message too, as does each view in this one.
  const isOwn = sender === sessionContext.session?.kernel?.clientId;
  const first = orphans.get(model);
  const isAdopted = !isOwn && first?.panel === panel && first.searches.take(message);
  if (!update || !(isOwn || isAdopted)) {
    return;
  }
  // The kernel tells the user when the versions differ, since each survey carries ours.
  if (update.v !== VERSION || seen.get(model) === update.id) {
    return;
  }
  seen.set(model, update.id);
  for (const [write, id] of apply(model, update)) {
    const cell = panel.content.widgets.find(widget => widget.model.id === id);
    if (write.run && cell instanceof CodeCell) {
      void CodeCell.execute(cell, sessionContext, { [SURVEY_KEY]: surveyOf(model) as never });
    }
    if (write.reveal && cell) {
      void panel.content.scrollToCell(cell, 'smart');
    }
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-dsagent:plugin',
  description: "Inserts jupyter_dsagent's cells and sends their current text to the kernel.",
  autoStart: true,
  requires: [INotebookTracker],
  activate: (_app, notebooks: INotebookTracker) => {
    const connect = (panel: NotebookPanel) => {
      const { model, ready } = panel.context;
      panel.sessionContext.iopubMessage.connect((_, message) => receive(panel, message), panel);
      follow(panel, () => surveyOf(model));
      void ready.then(() => {
        if (!orphans.has(model)) {
          explainSavedProgress(model);
          orphans.set(model, { panel, searches: new Orphans(model) });
        }
      });
    };
    notebooks.forEach(connect);
    notebooks.widgetAdded.connect((_, panel) => connect(panel));

    // The execute request copies the cell's metadata just after this signal, so the survey
    // arrives with the request and in its order. It is gone before the notebook can be saved.
    NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
      if (notebook.model && cell.model.sharedModel.getSource().includes('dsagent')) {
        if (isStamped(cell.model)) {
          // After a restart the magic can then name the cell to run first, instead of not existing.
          const { sessionContext } = notebooks.find(panel => panel.content === notebook) ?? {};
          const request = { code: LOAD, silent: true, stop_on_error: false };
          sessionContext?.session?.kernel?.requestExecute(request);
        }
        cell.model.setMetadata(SURVEY_KEY, surveyOf(notebook.model));
        queueMicrotask(() => cell.model.deleteMetadata(SURVEY_KEY));
      }
    });
  }
};

export default plugin;
