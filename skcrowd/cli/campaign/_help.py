"""What ``--help`` says about each campaign command: a summary, then an explanation."""

HELP = {
    "start": """start a screening or labelling campaign in a new file

Create a campaign: one file with the items, the questions and the budget, which
will also hold every vote. Give the files that your searches exported as ITEMS;
duplicates among them are merged. An item is relevant if the answer to every
predicate (a yes/no question) is yes, unless --rule says otherwise. An existing
file is never overwritten.

the shortest way to a review; invite the team from the link that 'serve' prints:
  skcrowd start review.db pubmed.nbib --protocol two-readers-until-stop
  skcrowd serve review.db

two searches, and two people who read in a browser and give reasons:
  skcrowd start review.db pubmed.nbib scopus.ris --budget 2000 --reader ann --reader bo \\
      --predicate 'older adults' --predicate trial --known 10.1000/a-known-paper
  skcrowd serve review.db

a whole review with spreadsheets, and no browser:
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
    "serve": """run the review in a browser

Start the web page on which screeners answer, one record at a time. The first run
prints the lead's private link. Open it in a browser to invite the screeners and
to run the whole review. Leave this command running while people work; Ctrl-C
stops it. Every answer is stored at once, and the other commands keep working.
Only this computer can reach the page, unless you give --host. The page is not
encrypted, so share it only through HTTPS or a private network.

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

Choose the most useful questions, set budget aside for them, and write them to a
file. Each row is one vote, so a question that appears twice is for two different
people. Fill in 'label' with yes, no or maybe, keep the 'request' column, and hand
the file in with 'skcrowd tell'. When there is nothing to ask, the file has no
rows. If you lose the file, 'skcrowd pending' writes it again.

examples:
  skcrowd ask review.db -n 300 -o batch.csv
  skcrowd ask review.db -n 300 -o week1.xlsx --format sheets    # a file per screener
  skcrowd ask review.db -o tasks.json --format label_studio""",
    "tell": """hand in answers

Store the answers in a file from 'skcrowd ask', even a half-filled one, or in a
table of your own with the columns item, predicate, worker and label. A label is
yes, no or maybe. Maybe passes the question to someone else, and a blank is not
yet answered. The predicate * marks an answer on the whole record, which may
have a reason. If one row is wrong, the error names it and nothing is stored.
Handing a file in twice changes nothing, and a worker's later answer replaces
the earlier one. If answers name no worker and may have been handed in before,
you are asked to say which they are, with --again or --update.

examples:
  skcrowd tell review.db batch.csv
  skcrowd tell review.db export.json --format label_studio
  skcrowd tell review.db verdicts.csv --score-column p_include
  skcrowd tell review.db conflicts.csv --gold
  skcrowd tell review.db sample.csv --audit""",
    "status": """show where the campaign stands, and what to do next

Say whether the campaign is screening, has conflicts to settle or is finished,
and name the next step. Show what is spent and pending, the decisions and who
made them, how well the voters agree, the model's estimate and the audits.

example:
  skcrowd status review.db""",
    "results": """write the decision on every item

Write each item's decision as of now, with the reason and who made it. The lead's
latest answer decides. Without one, what the screeners agree on decides, or the
majority of three or more. A conflict is included until it is settled. The model
decides the rest, from the texts and the votes of crowds and of language models.

examples:
  skcrowd results review.db -o results.csv
  skcrowd results review.db --included -o included.ris    # for a reference manager""",
    "prisma": """count the records for PRISMA 2020, and draft the methods

Print the flow of records through title and abstract screening, and a paragraph
for the methods section. A record that only a language model or the classifier
judged is counted under automation tools.

examples:
  skcrowd prisma review.db
  skcrowd prisma review.db -o flow.svg""",
    "report": """write a report as one HTML page

Write the status, the PRISMA flow, plots and the workers to one self-contained page.

example:
  skcrowd report review.db -o report.html""",
    "audit": """check how many relevant records were missed, with a random sample

Recall is the share of the relevant records that were included. The model cannot
see mistakes that all voters share, but an expert who reads a random sample can,
and her answers give an exact lower bound on recall. The sample mixes exclusions
and inclusions, and does not say which is which. She labels a record yes if it
should be included. Audit when the screening is over.

the steps:
  skcrowd audit review.db --recall 0.9                  # how many must be read?
  skcrowd audit review.db --recall 0.9 -o sample.csv    # draw them
  skcrowd tell review.db sample.csv --audit             # get the bound""",
    "pending": """count the open requests, or write them out again

A request is a question that was asked. It is open until it is answered or
cancelled. Count the open requests, or write them to a file. Nothing new is asked.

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
a maybe when nobody is left to ask. The lead fills in the column 'label' with yes
or no, and hands the file in with --gold. Her answers are final.

the steps:
  skcrowd conflicts review.db -o conflicts.csv
  skcrowd tell review.db conflicts.csv --gold""",
    "retract": """stop counting a worker's votes

Set a worker's votes aside, those so far and any that come later. Items that were
decided by them may be asked about again. The votes stay in the file, and --undo
counts them again. 'skcrowd report' shows how accurate each worker is.

example:
  skcrowd retract review.db A2XK9 --refund""",
    "add": """add new items, such as those of another search

Add the items of more files. A record that the campaign already has is not
screened again. The budget stays as it is; 'skcrowd configure' raises it.

example:
  skcrowd add review.db embase.ris wos.txt --source Embase --source 'Web of Science'""",
    "searches": """list the searches, or take one out

A search that is removed stays in the file, with the votes on its records, and can
be put back. Known papers, and works that another search has found too, stay.

examples:
  skcrowd searches review.db
  skcrowd searches review.db Embase --remove
  skcrowd searches review.db ClinicalTrials.gov --kind register
  skcrowd searches review.db 'Embase (2)' --rename 'Embase, 2025 update'""",
    "backup": """write a safe copy of the campaign

Copy the campaign safely, even while people are answering. A copy that is made in
a file manager at such a time can be damaged. An existing file is never overwritten.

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
readers, workers, model voters or keywords replaces the earlier list, so name
again everybody who should stay. --budget is the new total, not an amount to add.
If the change alters which records are included, the command first says by how much.

examples:
  skcrowd configure review.db --budget 12000
  skcrowd configure review.db --screener ann --screener dee""",
    "finish": """end the screening early

Cancel the open requests, and ask nothing more. The methods then say that the lead
ended the screening. Conflicts can still be settled, and audits drawn.

example:
  skcrowd finish review.db""",
    "reopen": """go on with a screening that was finished early

Undo 'skcrowd finish'. A screening that ended by itself goes on once you raise its
budget or choose a stricter protocol, with 'skcrowd configure'.

example:
  skcrowd reopen review.db""",
}
