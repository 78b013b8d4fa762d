# Words that do not tell one job from another.
small_words: [a, an, and, at, der, des, die, das, für, im, in, of, the, und, von, zur, zum, for, bei, als]

# Written out in index titles and answers alike. Only those with one usual meaning in a job title are listed.
abbreviations:
  # German
  abt: abteilung
  angest: angestellter
  ass: assistent
  dipl: diplom
  exam: examinierter
  gepr: geprüfter
  gf: geschäftsführer
  ing: ingenieur
  kauffr: kaufmann
  kaufm: kaufmännischer
  kffr: kaufmann
  kfm: kaufmännischer
  kfz: kraftfahrzeug
  lkw: lastkraftwagen
  ltd: leitender
  ltg: leitung
  ltr: leiter
  mitarb: mitarbeiter
  med: medizinischer
  mfa: medizinischer fachangestellter
  mta: medizinisch technischer assistent
  päd: pädagogischer
  öff: öffentlicher
  pta: pharmazeutisch technischer assistent
  sachb: sachbearbeiter
  selbst: selbstständiger
  staatl: staatlich
  stellv: stellvertretender
  stv: stellvertretender
  techn: technischer
  verw: verwaltung
  wiss: wissenschaftlicher
  zfa: zahnmedizinischer fachangestellter
  # English
  acct: accounts
  assoc: associate
  asst: assistant
  assy: assembly
  coord: coordinator
  dept: department
  dir: director
  eng: engineer
  engr: engineer
  exec: executive
  jnr: junior
  jr: junior
  maint: maintenance
  mech: mechanical
  mfg: manufacturing
  mgmt: management
  mgr: manager
  mktg: marketing
  mngr: manager
  ops: operations
  prof: professor
  rep: representative
  reps: representative
  snr: senior
  sr: senior
  supt: superintendent
  supv: supervisor
  svc: service
  vp: vice president

# An answer made of nothing but the phrases below gets no code. One gender is enough.
no_answer: [
  n/a, na, nan, "null", none, nothing, "no", no answer, not applicable, not specified, not stated, unknown, dk,
  don't know, dont know, do not know, no idea, refused, prefer not to say, missing, tbd, x, xx, xxx,
  k.A., ka, keine Angabe, keine Angaben, keine Ahnung, kein, keine, keiner, keinen, nichts, nein, entfällt, unbekannt,
  weiß nicht, weiß ich nicht, trifft nicht zu, verweigert, ohne Angabe,
]
not_working: [
  retired, retiree, pensioner, retirement, unemployed, jobless, not working, not employed, no job, out of work,
  looking for work, job seeker, jobseeker, between jobs, never worked, housewife, house wife, househusband, homemaker,
  home maker, stay at home, stay at home mom, stay at home mum, stay at home dad, stay at home parent, mother, father,
  maternity leave, parental leave, on disability, unable to work, deceased, dead,
  Rentner, Frührentner, Altersrentner, Rente, verrentet, berentet, Pensionär, Pensionist, pensioniert, in Pension,
  Ruhestand, Vorruhestand, Ruheständler, i.R., a.D., Altersteilzeit, Privatier, arbeitslos, Arbeitsloser, Arbeitslose,
  arbeitssuchend, arbeitsuchend, Arbeitssuchender, Arbeitsuchender, erwerbslos, Erwerbsloser, Erwerbslose,
  nicht berufstätig, nicht erwerbstätig, ohne Beruf, kein Beruf, ohne Beschäftigung, ohne Arbeit, erwerbsunfähig,
  berufsunfähig, arbeitsunfähig, Hausfrau, Mutter, Vater, Elternzeit, Mutterschutz, Hartz IV, Bürgergeld, verstorben,
]
in_education: [
  student, pupil, undergraduate, studying, in school, at school, in education,
  Studierender, Studium, studiert, stud., Schüler, Abiturient, Gymnasiast,
]
# Those that end a phrase or a compound: "law student", "Jurastudent".
learners: [student, pupil, Schüler, Studierender, Studium]
before_a_subject: [of, in, at, der, des, für, im, an, am]
vague: [
  employee, employed, worker, staff, job, jobs, work, working, self employed, freelance, freelancer,
  apprentice, trainee, intern, interns, internship, volunteer, professional, other, various, misc, several, multiple,
  many, all, role, roles, position, positions, opening, openings, vacancy, vacancies, hiring, we are hiring, currently,
  full time, fulltime, part time, parttime, temporary, permanent, contract, remote, onsite, on site, hybrid, visa,
  senior, junior, or,
  Angestellter, angestellt, leitender Angestellter, Arbeitnehmer, Arbeiter, Mitarbeiter, Beschäftigter, Beamter,
  selbstständig, selbständig, Selbstständiger, Selbständiger, Freiberufler, freiberuflich, berufstätig, erwerbstätig,
  Auszubildender, Azubi, Lehrling, Ausbildung, Praktikant, Praktikum, Werkstudent, Minijob, Minijobber, Nebenjob,
  Vollzeit, Teilzeit, befristet, unbefristet, Festanstellung, verschiedenes, diverse, sonstiges, derzeit, zurzeit, oder,
]
