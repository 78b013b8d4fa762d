# An NLS Investigator download of the NLSY79. Copy this file to read it another way.
person_id: CASEID
waves: [1979..1994, 1996, 1998, 2000, 2002, 2004, 2006, 2008, 2010, 2012, 2014, 2016, 2018, 2020, 2022]
missing: [-1, -2, -3, -4, -5] # refused, don't know, invalid skip, valid skip, not interviewed

fixed:
  gender: {variable: SAMPLE_SEX, values: {1: male, 2: female}, optional: true}
  ethnicity: {variable: SAMPLE_RACE, values: {1: hispanic, 2: black, 3: non-black non-hispanic}, optional: true}
  birth_year: {variable: Q1-3_A~Y, add: 1900, optional: true}

yearly:
  education:
    variable: HGCREV{yy}
    values: {0..11: less than high school, 12: high school, 13..15: some college, 16: college, 17..20: graduate}
    optional: true

  # The first rule that decides wins. Only a valid skip (-4) passes from a job's code to the states outside work.
  occupation:
    - &job
      variable: CPSOCC70
      years: 1979..1993
      coding: 1970
      values: {-3..-1: null, -5: null, 9990..9999: null} # 9990 and above are answers that could not be coded
      keep_others: true
    - {<<: *job, variable: OCCALL-EMP.01, years: 1994..2000, optional: true}
    - {<<: *job, variable: OCCALL-EMP.01, years: 2002, coding: 2000, optional: true}
    - {<<: *job, variable: OCCALL-EMP.01, years: 2004..2022, coding: 2002, optional: true}
    # Enrolled in high school or college on 1 May.
    - {variable: "ENROLLMTREV{yy}", values: {2: education, 3: education}, optional: true}
    # Labour force status in a week of mid-May. Military service, and a job with no code, stay unknown.
    - values: {4: unemployed, 5: out_of_labor_force}
      optional: true
      variable:
        1979: STATUS_WK_NUM0073
        1980: STATUS_WK_NUM0125
        1981: STATUS_WK_NUM0177
        1982: STATUS_WK_NUM0229
        1983: STATUS_WK_NUM0281
        1984: STATUS_WK_NUM0333
        1985: STATUS_WK_NUM0386
        1986: STATUS_WK_NUM0438
        1987: STATUS_WK_NUM0490
        1988: STATUS_WK_NUM0542
        1989: STATUS_WK_NUM0594
        1990: STATUS_WK_NUM0647
        1991: STATUS_WK_NUM0699
        1992: STATUS_WK_NUM0751
        1993: STATUS_WK_NUM0803
        1994: STATUS_WK_NUM0855
        1996: STATUS_WK_NUM0960
        1998: STATUS_WK_NUM1064
        2000: STATUS_WK_NUM1168
        2002: STATUS_WK_NUM1273
        2004: STATUS_WK_NUM1377
        2006: STATUS_WK_NUM1481
        2008: STATUS_WK_NUM1586
        2010: STATUS_WK_NUM1690
        2012: STATUS_WK_NUM1794
