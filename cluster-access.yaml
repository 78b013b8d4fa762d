# The CloudFormation stack that cluster.yaml needs: who may reach the nodes, and what the nodes may do.
Parameters:
  Bucket:
    Type: String
    Description: The bucket of input= and out=
  Vpc:
    Type: AWS::EC2::VPC::Id
  YourAddress:
    Type: String
    Description: The one IPv4 address that may use SSH
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}'

Resources:
  Nodes:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: laborlens nodes
      VpcId: { Ref: Vpc }
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: { Fn::Sub: "${YourAddress}/32" } }
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: { Ref: Nodes }
      SourceSecurityGroupId: { Ref: Nodes }
      IpProtocol: "-1"

  UseBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetBucketLocation]
            Resource: { Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}" }
          - Effect: Allow
            Action: s3:GetObject
            Resource: { Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}/*" }
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: { Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}/runs/*" }

  Worker:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: ec2.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [{ Ref: UseBucket }]

  # It may also start this cluster's workers, and end only those.
  Head:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: ec2.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [{ Ref: UseBucket }]
      Policies:
        - PolicyName: autoscale
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeInstanceTypes]
                Resource: "*"
              - Effect: Allow
                Action: ec2:RunInstances
                Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*" }
                Condition: { StringEquals: { aws:RequestTag/ray-cluster-name: laborlens } }
              - Effect: Allow
                Action: ec2:RunInstances
                Resource:
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}::image/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/${Nodes}"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:subnet/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*"
                  - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*"
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*" }
                Condition: { StringEquals: { ec2:CreateAction: RunInstances } }
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:TerminateInstances]
                Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*" }
                Condition: { StringEquals: { aws:ResourceTag/ray-cluster-name: laborlens } }
              - Effect: Allow
                Action: iam:PassRole
                Resource: { Fn::GetAtt: [Worker, Arn] }

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: { InstanceProfileName: laborlens-worker, Roles: [{ Ref: Worker }] }
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: { InstanceProfileName: laborlens-head, Roles: [{ Ref: Head }] }

Outputs:
  SecurityGroup:
    Value: { Ref: Nodes }
