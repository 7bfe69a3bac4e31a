"""Sort support messages by topic with an SVM on the TSW kernel.

The new messages share almost no words with the training ones: the word vectors carry the topic across.
Needs scikit-learn, and downloads the default word vectors on first use.
"""

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import tswindex as tw
from tswindex.sklearn import KernelTransformer

TRAINING = {
    "billing": [
        "I was charged twice this month",
        "Please refund my last payment",
        "The invoice shows the wrong price",
        "Why did my subscription fee go up?",
        "My credit card was declined",
        "Where is the receipt for the tax?",
        "The discount is missing from my bill",
        "I want my money back",
    ],
    "delivery": [
        "My parcel has not arrived",
        "The courier left the box at the wrong address",
        "When will the order be shipped?",
        "The tracking page says it is stuck at the depot",
        "Can you deliver on Saturday?",
        "The driver never came to my house",
        "The package is a week late",
        "It got lost in the post",
    ],
    "software": [
        "The app crashes on launch",
        "I get an error after the update",
        "The screen freezes when I click save",
        "The installer fails on my laptop",
        "There is a bug in the settings menu",
        "The website will not load in my browser",
        "The program is very slow to start",
        "My password is rejected at login",
    ],
}
NEW = [
    "You billed me forty dollars extra",
    "Paid too much, need a reimbursement",
    "Shipment delayed again, still waiting for the truck",
    "The postman took our mail to another street",
    "Application crashed and my computer froze",
    "Installation throws errors on Windows",
]

texts = [text for messages in TRAINING.values() for text in messages]
labels = [topic for topic, messages in TRAINING.items() for _ in messages]

model = Pipeline([("kernel", KernelTransformer(tw.Documents())), ("svm", SVC(kernel="precomputed"))])
search = GridSearchCV(model, {"kernel__quantile": [0.1, 0.5], "svm__C": [1, 10]}, cv=4).fit(texts, labels)

print(f"cross-validated accuracy {search.best_score_:.0%} with {search.best_params_}")
for topic, text in zip(search.predict(NEW), NEW, strict=True):
    print(f"{topic:>9}  {text}")
