"""What ``--help`` says about each campaign command: a summary, then an explanation."""

HELP = {
    "start": """start a screening or labelling campaign in a new file

Put the items, the questions and the budget in one file, which will also hold
every request and vote. An item is relevant if every predicate (a yes/no
question) holds, or else by --rule. Of several searches, duplicates are merged.
An existing file is never overwritten.

two searches, and two people who read in a browser and give reasons:
  skcrowd start review.db pubmed.nbib scopus.ris --budget 2000 --reader ann --reader bo \\
      --predicate 'older adults' --predicate trial --known 10.1000/a-known-paper
  skcrowd serve review.db

a whole review, in files:
  skcrowd start review.db items.csv --predicate older --predicate trial --budget 9000
  skcrowd ask review.db -n 300 -o batch.csv    # have the labels filled in,
  skcrowd tell review.db batch.csv             # and repeat these two
  skcrowd results review.db -o results.csv
  skcrowd audit review.db

a team of three, and one include/exclude question:
  skcrowd start review.db refs.ris --budget 4000 --screener ann --screener bo --screener cy

a crowd, with 450 to spend at 0.05 a vote:
  skcrowd start review.db items.csv --budget 450 --price 0.05

an open crowd, and an expert who reads whole items:
  skcrowd start review.db items.csv --budget 450 --predicate trial --predicate animal \\
      --rule 'trial and not animal' --worker crowd:price=0.05,many \\
      --worker eve:price=1,accuracy=1,capacity=100,reads

one of several labels for each item:
  skcrowd start tickets.db items.csv --budget 900 --class bug --class billing --class other""",
    "serve": """serve a page to vote in

Screeners see one record at a time. The first run prints the lead's link, from
which she invites them and runs the whole review. Every answer is stored at once,
and the other commands keep working. The page is not encrypted: to reach it from
elsewhere, put it behind HTTPS or a private network.

example:
  skcrowd serve review.db""",
    "invite": """make or revoke private links to the page

Print a link for the lead and for each screener who never had one. Whoever has a
link can act as its owner. A new link revokes the earlier one. With --revoke, a
person gets no more work until invited again; their answers still count.

examples:
  skcrowd invite review.db --url https://review.example.org
  skcrowd invite review.db ann              # she has lost hers
  skcrowd invite review.db bo --revoke""",
    "ask": """write the next batch of questions

Choose the votes that are most worth buying, and hold budget for them. Each row
is one vote, so a question that appears twice is for two different people. Fill
in 'label' with yes, no or maybe, and keep the 'request' column. When there is
nothing to ask, the batch has no rows. 'skcrowd pending' writes it out again.

examples:
  skcrowd ask review.db -n 300 -o batch.csv
  skcrowd ask review.db -n 300 -o week1.xlsx --format sheets    # a file per screener
  skcrowd ask review.db -o tasks.json --format label_studio""",
    "tell": """hand in answers

Store answers: any part of any batch, in any order, asked for or not. A table
has the columns item, predicate, worker and label. A label is yes, no or maybe;
maybe passes the question to someone else, and a blank is not yet answered.
One bad row refuses everything. Telling a file twice changes nothing, and a
worker's later answer replaces the earlier one. Answers that name nobody and may
have been told before are refused, until --again or --update says which they are.
The predicate * marks an answer to the whole rule, which may give a reason.

examples:
  skcrowd tell review.db batch.csv
  skcrowd tell review.db export.json --format label_studio
  skcrowd tell review.db verdicts.csv --score-column p_include
  skcrowd tell review.db conflicts.csv --gold
  skcrowd tell review.db sample.csv --audit""",
    "status": """show the cost, the counts and the expected quality

Say whether the campaign is screening, has conflicts to settle or is finished,
and name the next step. Show what is spent and pending, the decisions and who
made them, how well the voters agree, the model's estimate and the audits.

example:
  skcrowd status review.db""",
    "results": """write the decision on every item

Write each item's decision as of now, with the reason and who made it. The lead's
latest answer decides, or else what the screeners agree on, or their majority. A
conflict is included until it is settled. The model decides the rest, and weighs
the votes of crowds and of language models.

examples:
  skcrowd results review.db -o results.csv
  skcrowd results review.db --included -o included.ris    # for a reference manager""",
    "prisma": """count the records for PRISMA 2020, and draft the methods

Print the flow of records through title and abstract screening, and a paragraph
for the methods. What only a model or the machine judged counts as automation.

examples:
  skcrowd prisma review.db
  skcrowd prisma review.db -o flow.svg""",
    "report": """write a report as one HTML page

Write the status, the PRISMA flow, plots and the workers to one self-contained page.

example:
  skcrowd report review.db -o report.html""",
    "audit": """verify the recall with an expert

The model cannot see mistakes that all voters share. An expert who reads a
random sample can, and the answers give an exact lower bound on recall. The
sample mixes exclusions and inclusions, and does not say which is which. Label
an item yes if it meets every predicate. Audit when the screening is over.

the steps:
  skcrowd audit review.db --recall 0.9                  # how many must be read?
  skcrowd audit review.db --recall 0.9 -o sample.csv    # draw them
  skcrowd tell review.db sample.csv --audit             # get the bound""",
    "pending": """count the open requests, or write them out again

List the requests that are neither answered nor cancelled. Nothing new is asked.

examples:
  skcrowd pending review.db
  skcrowd pending review.db --batch -1 -o batch.csv    # the latest batch again""",
    "cancel": """cancel open requests and free their budget

Withdraw requests that will not be answered; by default all that are open.
An answer that comes anyway is kept, and any overspend is reported.

examples:
  skcrowd cancel review.db --batch 3
  skcrowd cancel review.db --worker bo""",
    "conflicts": """list what the lead has to settle

List the questions on which the screeners disagree, and those that have only had
a maybe when nobody is left to ask. The lead's labels are final.

the steps:
  skcrowd conflicts review.db -o conflicts.csv
  skcrowd tell review.db conflicts.csv --gold""",
    "retract": """stop counting a worker's votes

Set a worker's votes aside, now and in future, so that the items which rested on
them reopen. They stay in the file. 'skcrowd report' shows how good each worker is.

example:
  skcrowd retract review.db A2XK9 --refund""",
    "add": """add new items to the pool

Add items, such as those of further searches. A record that the pool has already
is not screened again. The budget stays as it is; 'skcrowd configure' raises it.

example:
  skcrowd add review.db embase.ris wos.txt --source Embase --source 'Web of Science'""",
    "searches": """list the searches, or take one out

A search that is removed stays in the file, with the votes on its records, and can
be put back. Works that another search has found too stay in the review.

examples:
  skcrowd searches review.db
  skcrowd searches review.db Embase --remove
  skcrowd searches review.db ClinicalTrials.gov --kind register""",
    "backup": """write a safe copy of the campaign

Copy the campaign through SQLite, also while it is in use. A plain copy of the
file can be damaged. An existing file is never overwritten.

example:
  skcrowd backup review.db review-monday.db""",
    "duplicates": """list merged records and doubtful pairs, or make or undo a merge

Records are merged if their ids or citations show that they are one work. Pairs
that only look alike are both screened, and are listed as doubtful. A vote stays
with the record that it was cast on, so any merge can be undone.

examples:
  skcrowd duplicates review.db -o pairs.csv
  skcrowd duplicates review.db --merge 52 417
  skcrowd duplicates review.db --unmerge 52""",
    "configure": """change the budget, the goal or the team

Change the settings that are given, and keep the others. A list of screeners,
workers, model voters or keywords replaces the earlier list.

examples:
  skcrowd configure review.db --budget 12000
  skcrowd configure review.db --screener ann --screener dee""",
}
