/** Tells the kernel of edits that were not run, so that its picker never shows stale cells. */

import type { NotebookPanel } from '@jupyterlab/notebook';

import { ASK_KEY, ISurvey, SURVEY_KEY } from './messages';

const PAUSE_MS = 300;
const PICKER = /^\s*%dsagent\s+pick(\s|$)/;

/** Does nothing in a kernel that has not loaded the magics. */
const FOLLOW = "getattr(get_ipython().magics_manager.registry.get('DSAgent'), 'follow', int)()";

export function follow(panel: NotebookPanel, survey: () => ISurvey): void {
  const { model, sessionContext } = panel.context;
  let sent = '';
  let timer = 0;

  const send = (current: ISurvey) => {
    sent = JSON.stringify(current.cells);
    const request = { code: FOLLOW, silent: true, stop_on_error: false };
    sessionContext.session?.kernel?.requestExecute(request, true, {
      [SURVEY_KEY]: current as never
    });
  };
  const sendNews = () => {
    // Requests would pile up behind a busy kernel, whose return to idle brings us here again.
    if (panel.isDisposed || sessionContext.session?.kernel?.status !== 'idle') {
      return;
    }
    const current = survey();
    const hasPicker = current.cells.some(cell => PICKER.test(cell.source));
    if (hasPicker && JSON.stringify(current.cells) !== sent) {
      send(current);
    }
  };
  const afterPause = () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(sendNews, PAUSE_MS);
  };

  model.contentChanged.connect(afterPause, panel);
  sessionContext.statusChanged.connect(afterPause, panel);
  sessionContext.iopubMessage.connect((_, message) => {
    const { metadata } = message.content as { metadata?: Record<string, unknown> };
    const sender = (message.parent_header as { session?: string }).session;
    if (metadata?.[ASK_KEY] && sender === sessionContext.session?.kernel?.clientId) {
      send(survey());
    }
  }, panel);
}
