"""Words for ways of modelling, which ask for something even in a sentence with no verb."""

import re

from ..task.metrics.metric import metric_name
from ..task.task import Task

# Each with the words of `_in_force` that carry it out. Most have no setting.
METHODS = {
    r"poisson": "poisson_deviance tweedie_deviance",
    r"tweedie": "tweedie_deviance",
    r"offset": "exposure",
    r"monoton\w+|constraints?|non-?(?:in|de)creasing": "increasing decreasing",
    r"quantile (?:loss|regression)|pinball|\d(?:st|nd|rd|th) percentile": "quantile",
    r"ordinal(?![ -]?encod)": "order",
    r"latency|real.time|milliseconds?": "latency",
    r"log(?:arithm\w*|1p|ged)?(?![ _-]?loss)(?=[ -](?:of|scale|transform|target|the)|\()": "log",
    r"stratif\w+": "stratified",
    r"hold.?out|held.out|(?:test|validation) (?:set|split)": "holdout",
    r"out.of.time|walk.forward|back.?test\w*|"
    r"(?:temporal|time|forward) (?:split|validation)": "time",
    r"group(?:ed)? ?(?:k.?fold|cv|folds|validation)": "group",
    r"(?:sample|row|case) weights?": "weight",
    r"(?:huber|focal|hinge|custom|asymmetric|robust|weighted) (?:loss|objective|regression)|"
    r"negative binomial|zero.inflated|hurdle|cox|survival (?:model|analysis)|censor(?:ing|ed)|"
    r"glms?|gams?|splines?|mixed.effects?|random.effects?|bayes\w*|gaussian process|k-?nn|"
    r"nearest neighbou?rs?|decision trees?|deep learning|lstm|arima|prophet|scorecard|link": "",
    r"smote|(?:over|under|down|up|re)-?sampling|class.weight\w*|rebalanc\w+|augmentation": "",
    r"one.hot|(?:target|label|ordinal|mean|frequency) encod\w+|dumm(?:y|ies)|tf.?idf|pca|"
    r"imputation|winsori[sz]\w+|binning|(?:standard|normal|regular)i[sz]ation|scaling|box.cox|"
    r"feature (?:selection|engineering)|interaction(?:s| terms)|polynomial|"
    r"l[12] penalty|(?:standard|normal)i[sz]ed (?:inputs|features)|lag(?:s|ged)": "",
    r"(?:max(?:imum)?.)?depth (?:of |= ?)?\d|\d+ (?:trees|rounds|leaves|features)|learning.rate|"
    r"early stopping|(?:grid|random) search|hyper-?parameters?|stacking|bagging|gpu": "",
    r"calibrat\w+|threshold|cut-?off|shap|(?:confidence|prediction) intervals?|leave.one.out": "",
    r"(?:interpret|explain)ab\w+|fairness|(?:simple|small|sparse|single|fast|fair) model|"
    r"as (?:simple|small|fast|few \w+) as": "",
    r"separate(?:ly| models?)|(?:one|a) model (?:per|for each)": "",
    r"non-?negative|(?:below|above|under) (?:zero|0)|"
    r"(?:as|to) (?:an? )?(?:integers?|whole numbers?)|rounded|clipped|capped": "",
}


def methods_unmet(text: str, columns: list[str], task: Task) -> list[str]:
    """Return the words for methods that the task does not use. `columns` are those in the text."""
    for name in sorted(columns, key=len, reverse=True):
        text = re.sub(rf"(?i)(?<!\w){re.escape(name)}(?![\w])", "it", text)
    in_force = _in_force(task)
    return [
        found[0]
        for pattern, settings in METHODS.items()
        if (found := re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE))
        and in_force.isdisjoint(settings.split())
    ]


def _in_force(task: Task) -> set[str]:
    words = {name for name, value in vars(task).items() if value}
    words |= {"stratified"} if task.kind != "regression" and not task.time else set()
    words |= {"log"} if re.match(r"(?i)log|ln", task.target[0]) else set()
    return words | {metric_name(task.metric), task.transform or ""}
